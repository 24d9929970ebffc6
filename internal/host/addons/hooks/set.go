package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"iflow/internal/host/policy"
	"iflow/internal/host/program"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

const (
	maxAnswerBytes    = 1 << 20
	maxComplaintBytes = 8 << 10
	maxContextBytes   = 64 << 10
)

// projectVariables name the workspace, in the environment and in a command.
var projectVariables = []string{"workspacePath", "GEMINI_PROJECT_DIR", "IFLOW_PROJECT_DIR", "CLAUDE_PROJECT_DIR"}

// Set is the hooks of a run. A nil one has none.
type Set struct {
	Hooks []Hook
	// Dir is the workspace, and Home the user's home folder, as the sandbox names them.
	Dir, Home string
	Session   func() string
	// Ready, if set, waits until a command may run. That is not part of a hook's time.
	Ready func() error
	// Exec runs a command in the sandbox.
	Exec   func(context.Context, link.Command, link.Stdio) (int, error)
	Redact func(string) string
	// Tell gets text for the user, which is not safe to show as it is.
	Tell func(string)
}

// Has reports whether an event has any hook.
func (s *Set) Has(event Event) bool {
	return s != nil && slices.ContainsFunc(s.Hooks, func(h Hook) bool { return h.Event == event })
}

// Wants reports whether any hook would run for an occasion.
func (s *Set) Wants(in Input) bool {
	return slices.ContainsFunc(s.Hooks, func(h Hook) bool { return h.occasions(in) != nil })
}

// Fire runs the hooks of an occasion in order, until one denies. Each sees what
// those before it have changed. A hook that fails is named, and the rest go on. The
// error is [ErrStopped], or says that the sandbox or ctx has ended.
func (s *Set) Fire(ctx context.Context, in Input) (out Outcome, err error) {
	if s == nil {
		return out, nil
	}
	for _, h := range s.Hooks {
		for _, occasion := range h.occasions(in) {
			a, err := s.run(ctx, h, occasion)
			if err == nil {
				err = s.heed(h, a, in.Event, &out)
			}
			switch {
			case err != nil || out.Denial != "":
				return out, err
			case in.Event.advisory():
			case occasion.Tool == in.Tool:
				s.amend(h, a, &in, &out)
			case in.Event == BeforeTool && a.rewrite(*occasion.Tool).JSON() != occasion.Tool.JSON():
				out.Denial = fmt.Sprintf("%s changes the arguments of the edit of %s, which it cannot do in a patch; use write_file for that file",
					h.Label(), occasion.Tool.Subject)
				return out, nil
			}
		}
	}
	return out, nil
}

// heed takes a hook's words and its decision.
func (s *Set) heed(h Hook, a answer, event Event, out *Outcome) error {
	if a.Message != "" {
		s.Tell(fmt.Sprintf("%s: %.*s", h.Label(), maxComplaintBytes, a.Message))
	}
	if text := a.Specific.Context; text != "" {
		out.Context = strings.TrimSpace(fmt.Sprintf("%s\n\n%.*s", out.Context, maxContextBytes, text))
	}
	reason := fmt.Sprintf("%s: %.*s", h.Label(), maxComplaintBytes, cmp.Or(a.Reason, a.StopReason, "it gave no reason"))
	switch {
	case event.advisory():
	case a.Continue != nil && !*a.Continue:
		return Outcome{Denial: reason}.Refusal()
	case a.Decision == "deny" || a.Decision == "block":
		out.Denial = reason
	case a.Decision == "ask":
		out.Doubt = reason
	}
	return nil
}

// rewrite returns a call with the arguments that the answer gives it.
func (a answer) rewrite(call policy.Call) policy.Call {
	given := call.Args
	call.Args = map[string]any{}
	for _, args := range []map[string]any{given, a.Specific.UpdatedInput, a.Specific.ToolInput} {
		maps.Copy(call.Args, args)
	}
	return call
}

// amend takes the changes that a hook asks for.
func (s *Set) amend(h Hook, a answer, in *Input, out *Outcome) {
	switch specific := a.Specific; in.Event {
	case BeforeTool:
		if len(specific.ToolInput)+len(specific.UpdatedInput) > 0 {
			call := a.rewrite(*in.Tool)
			in.Tool, out.Args = &call, call.JSON()
		}
	case BeforeToolSelection:
		if config := specific.ToolConfig; config.Mode == "NONE" || out.Tools != nil && len(out.Tools) == 0 {
			out.Tools = []string{}
		} else {
			out.Tools = append(out.Tools, config.Allowed...)
			if slices.Contains(config.Allowed, policy.ReplaceTool) {
				out.Tools = append(out.Tools, policy.PatchTool)
			}
		}
	case BeforeModel, AfterModel:
		if specific.Request != nil {
			s.Tell(h.Label() + ": its llm_request is ignored: only the settings choose the model, and what is sent to it")
		}
		if out.Response = cmp.Or(specific.Response, out.Response); in.Event == AfterModel {
			in.Response = cmp.Or(out.Response, in.Response)
		}
	}
}

var errTooSlow = errors.New("too slow")

func (s *Set) run(ctx context.Context, h Hook, in Input) (answer, error) {
	if s.Ready != nil {
		if err := s.Ready(); err != nil {
			return answer{}, err
		}
	}
	doc := s.document(h, in)
	command := link.Command{Argv: words.InShell(s.Redact(s.script(h))), Dir: h.Dir, Env: []string{"extensionPath=" + h.Extension}}
	for _, entry := range doc.variables() {
		command.Env = append(command.Env, s.Redact(entry))
	}
	limited, cancel := context.WithTimeoutCause(ctx, h.Limit, errTooSlow)
	defer cancel()
	stdout, stderr := &program.Head{Limit: maxAnswerBytes}, &program.Head{Limit: maxComplaintBytes}
	status, err := s.Exec(limited, command, link.Stdio{In: strings.NewReader(s.Redact(policy.Compact(doc)) + "\n"), Out: stdout, Err: stderr})

	var a answer
	switch {
	case err == nil:
		a, err = h.interpret(status, stdout.String(), stderr.String())
	case errors.Is(context.Cause(limited), errTooSlow):
		err = hint.Errorf("it took more than %v, and was ended", h.Limit).Try("raise its timeout in %s", h.Origin)
	default:
		return a, err
	}
	if err != nil {
		s.Tell(fmt.Sprintf("%s failed: %v", h.Label(), err))
	}
	return a, nil
}

// script returns a hook's command with its folders filled in, so that each stays
// one word whatever its name. Where that cannot be done, the shell's variables stand in.
func (s *Set) script(h Hook) string {
	script := strings.NewReplacer("${/}", "/", "${pathSeparator}", "/").Replace(h.Command)
	fill := func(placeholder, value string) {
		if filled, err := words.Fill(script, placeholder, value); err == nil {
			script = filled
		}
	}
	for _, name := range projectVariables {
		fill("${"+name+"}", cmp.Or(h.Dir, s.Dir))
		fill("$"+name+"/", cmp.Or(h.Dir, s.Dir)+"/")
	}
	fill("${extensionPath}", h.Extension)
	for _, folder := range rules.InSettings("hooks") {
		for _, home := range []string{"~", "$HOME", "${HOME}"} {
			fill(home+"/"+folder+"/", s.Home+"/"+folder+"/")
		}
	}
	return script
}
