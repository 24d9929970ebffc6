package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const (
	maxPriority     = 999
	maxPatternBytes = 2048
)

// fields is a rule as a file writes it.
type fields struct {
	ToolName         []string `toml:"toolName"`
	MCPName          string   `toml:"mcpName,omitempty"`
	CommandPrefix    []string `toml:"commandPrefix,omitempty"`
	CommandRegex     *string  `toml:"commandRegex,omitempty"`
	ArgsPattern      *string  `toml:"argsPattern,omitempty"`
	Decision         string   `toml:"decision"`
	Priority         *int     `toml:"priority"`
	Modes            []string `toml:"modes,omitempty"`
	Interactive      *bool    `toml:"interactive,omitempty"`
	Subagent         string   `toml:"subagent,omitempty"`
	ToolAnnotations  table    `toml:"toolAnnotations,omitempty"`
	AllowRedirection bool     `toml:"allowRedirection,omitempty"`
	DenyMessage      string   `toml:"denyMessage,omitempty"`
}

// parseRule reads one [[rule]]. The remark is of something that it passed over.
func parseRule(value any) (r *Rule, remark string, err error) {
	written, ok := value.(table)
	if !ok {
		return nil, "", errors.New("a rule is not a table")
	}
	var f fields
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(written)) {
		field := reflect.ValueOf(&f).Elem().FieldByNameFunc(func(known string) bool {
			return strings.EqualFold(known, strings.ReplaceAll(name, "_", ""))
		})
		if field.IsValid() {
			if err := setField(field, written[name]); err != nil {
				return nil, "", fmt.Errorf("%s: %w", name, err)
			}
		} else if !slices.Contains([]string{"name", "description", "comment", "reason"}, name) {
			unknown = append(unknown, name)
		}
	}
	if r, err = f.rule(); err != nil || unknown == nil {
		return r, "", err
	}
	remark = strings.Join(unknown, ", ") + " is not a field of a rule"
	if r.Outcome == Allow { // it may be a mistyped pattern, without which the rule allows far more
		return nil, "", errors.New(remark)
	}
	return r, remark, nil
}

func setField(field reflect.Value, value any) error {
	t := field.Type()
	if t.Kind() == reflect.Slice {
		value = asList(value)
	} else if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if data, err := json.Marshal(value); err == nil && json.Unmarshal(data, field.Addr().Interface()) == nil {
		return nil
	}
	return errors.New("expected " + map[reflect.Kind]string{
		reflect.String: "a string", reflect.Int: "a whole number", reflect.Bool: "true or false",
		reflect.Slice: "a string or a list of strings", reflect.Map: "a table",
	}[t.Kind()])
}

func (f fields) rule() (*Rule, error) {
	outcome := slices.Index(outcomeNames, strings.ToLower(f.Decision))
	switch {
	case f.Decision == "":
		return nil, errors.New("decision is missing")
	case outcome < 0:
		return nil, fmt.Errorf("decision: %q is not allow, deny or ask_user", f.Decision)
	case f.Priority == nil:
		return nil, errors.New("priority is missing")
	case *f.Priority < 0 || *f.Priority > maxPriority:
		return nil, fmt.Errorf("priority: %d is not from 0 to %d", *f.Priority, maxPriority)
	case f.ToolName != nil && len(f.ToolName) == 0, slices.Contains(f.ToolName, ""):
		return nil, errors.New(`toolName is empty; write "*" for every tool`)
	}
	r := &Rule{
		Outcome: Outcome(outcome), Priority: *f.Priority, server: f.MCPName, agent: f.Subagent, annotations: f.ToolAnnotations,
		interactive: f.Interactive, allowRedirection: f.AllowRedirection, message: f.DenyMessage,
	}
	for _, name := range f.ToolName {
		switch {
		case strings.Contains(name, "("):
			return nil, fmt.Errorf("toolName: %q has a command in it; put that in commandPrefix", name)
		case f.MCPName != "":
			r.tools = append(r.tools, name)
		default:
			r.tools = append(r.tools, toolNames(name)...)
		}
	}
	for _, name := range f.Modes {
		mode, err := parseMode(name)
		if err != nil {
			return nil, fmt.Errorf("modes: %w", err)
		}
		r.Modes = append(r.Modes, mode)
	}
	return r, f.narrow(r)
}

// narrow gives r the rule's pattern.
func (f fields) narrow(r *Rule) (err error) {
	forCommands := f.CommandPrefix != nil || f.CommandRegex != nil
	if forCommands && r.tools == nil {
		r.tools = []string{ShellTool}
	}
	switch {
	case f.CommandPrefix != nil && f.CommandRegex != nil, forCommands && f.ArgsPattern != nil:
		return errors.New("only one of commandPrefix, commandRegex and argsPattern may be given")
	case f.CommandPrefix != nil:
		for _, prefix := range f.CommandPrefix {
			r.prefixes = append(r.prefixes, singleSpaced(prefix))
		}
		if r.prefixes == nil || slices.Contains(r.prefixes, "") {
			return errors.New("commandPrefix is empty")
		}
	case f.CommandRegex != nil:
		r.subject = &pattern{written: *f.CommandRegex}
		if r.subject.anywhere, err = compile("commandRegex", *f.CommandRegex); err == nil {
			r.subject.anchored, err = regexp.Compile("^(?s:" + *f.CommandRegex + ")")
		}
	case f.ArgsPattern != nil:
		r.args, err = compile("argsPattern", *f.ArgsPattern)
	}
	return err
}

// savedMark is what Gemini CLI puts around a key in the patterns that it saves.
var savedMark = strings.NewReplacer(`\0`, "", `\x00`, "", `\u0000`, "", "\x00", "")

func compile(field, expr string) (*regexp.Regexp, error) {
	if len(expr) > maxPatternBytes {
		return nil, fmt.Errorf("%s is longer than %d bytes", field, maxPatternBytes)
	}
	re, err := regexp.Compile(savedMark.Replace(expr))
	if err != nil {
		return nil, fmt.Errorf("%s: %w (Go's syntax has no lookaround or backreferences; use two rules with different priorities)", field, err)
	}
	return re, nil
}
