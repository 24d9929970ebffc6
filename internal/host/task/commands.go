package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"iflow/agent/memory"
	"iflow/internal/host/addons/commands"
	"iflow/internal/host/policy"
	"iflow/internal/host/program"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

// maxInsertBytes bounds what one !{…} or @{…} puts in a prompt.
const maxInsertBytes = 256 << 10

// ErrCommand marks a custom command that could not be made into a prompt.
var ErrCommand = errors.New("custom command")

// Commands reads the custom commands, adds the skills and the built-in ones, and warns of those that are broken.
func (t *Task) Commands() []commands.Command {
	list, _ := t.readCommands()
	return list
}

func (t *Task) readCommands() (list []commands.Command, broken map[string]string) {
	list, broken = t.Config().Commands()
	free := func(name string) bool {
		return broken[name] == "" && !slices.ContainsFunc(list, func(c commands.Command) bool { return c.Name == name })
	}
	for _, s := range t.Config().Definitions.Skills {
		if s.ForUser && free(s.Name) {
			list = append(list, t.skillCommand(s))
		}
	}
	for _, c := range commands.BuiltIn() {
		if free(c.Name) && !t.Config().Withholds(c.Name) {
			list = append(list, c)
		}
	}
	for _, warning := range slices.Sorted(maps.Values(broken)) {
		t.notices.Warn(warning)
	}
	return list, broken
}

// expand returns the prompt of the custom command or server's prompt that a line
// calls, or else the line.
func (t *Task) expand(ctx context.Context, line string) (string, error) {
	name, args, ok := commands.Invocation(line)
	if !ok {
		return line, nil
	}
	list, broken := t.readCommands()
	i := slices.IndexFunc(list, func(c commands.Command) bool { return c.Name == name })
	switch {
	case (i < 0 || list[i].Origin == "") && broken[name] == "" && t.Tools.NamesPrompt(line):
		t.recorder.Command(name)
		return t.Tools.Expand(ctx, line)
	case i < 0 && broken[name] != "":
		return "", hint.Errorf("%w /%s: its file is broken", ErrCommand, name).Try("correct it, as the warning says")
	case i < 0 && t.Config().Withholds(name):
		return "", hint.Errorf("%w /%s: it is the project's, and you have not trusted it", ErrCommand, name).
			Try("review it with iflow trust, then run iflow trust add")
	case i < 0:
		t.notices.Say("/" + name + " is not a custom command, so it goes to the model as it is")
		return line, nil
	}
	t.recorder.Command(name)
	t.lendAllowed(list[i])
	prompt, err := list[i].Expand(ctx, args, sandboxed{t})
	if err != nil {
		return "", fmt.Errorf("%w %w", ErrCommand, err)
	}
	return prompt, nil
}

// sandboxed is the workspace as the policy and the sandbox let a command have it.
type sandboxed struct{ *Task }

func (s sandboxed) permit(ctx context.Context, tool, parameter, value string) (string, error) {
	args, _ := json.Marshal(map[string]string{parameter: value}) // of strings
	subject, err := s.Session.Permit(ctx, chat.Call{ID: "command", Name: tool, Args: string(args)}, "")
	if err != nil {
		return "", fmt.Errorf("%q: %w", value, err)
	}
	return subject, nil
}

func (s sandboxed) Output(ctx context.Context, script string) (string, error) {
	script, err := s.permit(ctx, policy.ShellTool, "command", script)
	if err != nil {
		return "", err
	}
	if err := s.workspace.Ready(); err != nil {
		return "", err
	}
	limit := time.Duration(s.Config().Tools.ShellTimeout) * time.Millisecond
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, hint.Errorf("it took more than %v", limit).Try("raise shellTimeout"))
		defer cancel()
	}
	output := program.Head{Limit: maxInsertBytes}
	status, err := s.execForTask(ctx, link.Command{Argv: words.InShell(script)}, link.Stdio{Out: &output, Err: &output})
	if err != nil {
		return "", fmt.Errorf("%q: %w", script, err)
	}
	text := strings.TrimRight(output.String(), "\n")
	if status != 0 {
		text += fmt.Sprintf("\n[exit status %d]", status)
	}
	return text, nil
}

func (s sandboxed) Contents(ctx context.Context, path string) (string, error) {
	path, err := s.permit(ctx, "read_file", "file_path", path)
	if err != nil {
		return "", err
	}
	found, err := s.box.Load().Recall(ctx, memory.Query{Whole: path, Limit: maxInsertBytes})
	for _, problem := range found.Problems {
		s.notices.Say(problem)
	}
	return memory.Join(found.Files, s.Config().Dir), err
}
