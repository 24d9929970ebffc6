package policy

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"github.com/pelletier/go-toml/v2"

	"iflow/internal/host/policy/internal/script"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

// SavedPriority is that of the rules made from a person's answers.
const SavedPriority = 950

// Approval is the rules that would let calls like one through from now on.
type Approval struct {
	Rules   []*Rule
	written []fields
}

// Approval returns the rules that allow the kinds of command in c, or edits of
// exactly its files, in this mode and the looser ones. It returns nil for a call
// that must be asked about each time: one that a rule asks about, a change to
// settings or of mode, or a command that redirects or is not understood.
func (p Policy) Approval(c Call) *Approval {
	if d := p.Judge(c); d.Outcome != Ask || d.Rule != nil {
		return nil
	}
	a, tool := &Approval{}, c.Tool
	if c.is(PatchTool) {
		tool = ReplaceTool // so that the answer holds for any model
	}
	for _, f := range p.narrowest(c) {
		f.ToolName, f.MCPName, f.Decision, f.Priority = []string{tool}, c.Server, Allow.String(), new(SavedPriority)
		f.Modes = map[Mode][]string{Default: {"default", "autoEdit", "yolo"}, AutoEdit: {"autoEdit", "yolo"}}[p.Mode]
		r, err := f.rule()
		if err != nil {
			return nil
		}
		r.Tier, r.Origin = BuiltIn, "your answer in this run"
		a.Rules, a.written = append(a.Rules, r), append(a.written, f)
	}
	if p.With(a.Rules...).Judge(c).Outcome != Allow {
		return nil
	}
	return a
}

func (p Policy) narrowest(c Call) (patterns []fields) {
	if c.is(PatchTool) {
		for _, f := range c.PatchedFiles() {
			if p.judgePatched(f).Outcome == Ask {
				patterns = append(patterns, p.narrowest(f.Replace)...)
			}
		}
		return patterns
	}
	if !c.is(ShellTool) {
		name, _ := c.path()
		if name == "" {
			return []fields{{}}
		}
		return []fields{{ArgsPattern: new(regexp.QuoteMeta(Compact(name) + ":" + Compact(p.views(c)[0].subject)))}}
	}
	parsed, _ := script.Parse(c.Subject) // it has been judged
	b := p.narrowedTo(c)
	for _, command := range parsed.Commands {
		switch prefix := prefixOf(command); {
		case b.judgeCommand(command, b.commandViews(command.Spellings, command.Guises), p.byMode(c)).Outcome != Ask:
		case prefix != "" && slices.ContainsFunc(patterns, func(f fields) bool { return slices.Contains(f.CommandPrefix, prefix) }):
		case prefix != "":
			patterns = append(patterns, fields{CommandPrefix: []string{prefix}})
		case command.Open != "":
			return nil // the same words could mean anything next time
		default:
			patterns = append(patterns, fields{CommandRegex: new("^" + regexp.QuoteMeta(command.Spellings[0]) + "$")})
		}
	}
	return patterns
}

// Reach says in words what some rules of an [Approval] of a call allow.
func Reach(c Call, rules []*Rule) string {
	switch {
	case c.Server != "" || len(rules) == 0 || !rules[0].Narrow():
		return "any call of this tool"
	case c.Tool == PatchTool:
		return "any edit of these files"
	case c.Effect == chat.Edits:
		return "this tool on this file"
	case c.Tool != ShellTool:
		return rules[0].String()
	}
	var kinds []string
	for _, r := range rules {
		if r.prefixes != nil {
			kinds = append(kinds, r.prefixes[0]+" *")
		}
	}
	switch {
	case kinds == nil && len(rules) == 1:
		return "this exact command"
	case kinds == nil:
		return "each of these exact commands"
	case len(kinds) < len(rules):
		kinds = append(kinds, "the rest exactly as it is")
	}
	return strings.Join(kinds, ", ")
}

// Save adds the rules to a policy file, unless it has them.
func (a *Approval) Save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = toml.Marshal(map[string]int{"version": fileVersion})
	}
	if err != nil {
		return err
	}
	for _, f := range a.written {
		rule, err := toml.Marshal(map[string][]fields{"rule": {f}})
		if err != nil {
			return err
		}
		if !bytes.Contains(text, rule) {
			text = append(append(text, '\n'), rule...)
		}
	}
	if _, _, err := ParseRules(path, text, User); err != nil {
		return err
	}
	return maybe.WriteFile(paths.Real(path), text, 0o600)
}
