package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"iflow/agent/tools"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

// maxAttached bounds the files from outside the workspace that come with one prompt.
const maxAttached = 20

// A text with more lines or characters than these cannot be taken in at a glance.
const (
	GlanceLines = 10
	glanceChars = 1500
)

// IsLong reports whether a front end may fold a text, so that the user has not seen all of it.
func IsLong(text string) bool {
	return strings.Count(strings.TrimSpace(text), "\n") >= GlanceLines || utf8.RuneCountInString(text) > glanceChars
}

// doubtAbout returns a reason to ask before the host reads what a line names. One that is long enough
// to have been folded may be somebody else's text, with a path that the user has not seen.
func doubtAbout(line string) string {
	if !IsLong(line) {
		return ""
	}
	return "a long prompt, perhaps a pasted one, names this file outside the workspace"
}

// include has the next prompt come with the files that a line names. The sandbox reads those
// that it could have written. The host reads the rest, which the sandbox cannot see.
func (t *Task) include(ctx context.Context, line string) error {
	cfg := t.Config()
	reach := cfg.Reach()
	if box := t.Sandbox(); box != nil {
		reach = append(reach, box.WritableOnHost...)
	}
	var inside []string
	var attached []chat.Result
	named, missing := mentions(cfg.Dir, cfg.UserHome, line)
	if missing != nil {
		t.notices.Tell(fmt.Sprintf("nothing is attached for %.300s: there is no such file", strings.Join(missing, ", ")))
	}
	for _, name := range named {
		way := paths.Trace(paths.From(cfg.Dir, name))
		switch {
		case t.mixed || way.Touches(reach) || cfg.OpenRoot() != "" && way.Touches([]string{cfg.OpenRoot()}):
			inside = append(inside, name)
		case len(attached) == maxAttached:
			t.notices.Tell(fmt.Sprintf("%s is not attached, since %d files are already", name, maxAttached))
		default:
			file, err := t.attach(ctx, name, way, doubtAbout(line))
			if err != nil {
				return err
			}
			attached = append(attached, file)
		}
	}
	t.Session.Include(inside, attached)
	return nil
}

// attach reads a file as the tool would, and shows that as a call. An error, as when the person cancels, ends the prompt.
func (t *Task) attach(ctx context.Context, name string, way paths.Way, doubt string) (chat.Result, error) {
	args, _ := json.Marshal(map[string]string{"file_path": way.Real}) // of strings
	call := chat.Call{ID: "attached", Name: "read_file", Args: string(args)}
	t.opts.Frontend.Show(session.ToolStarted{Call: call, Subject: name})
	result := chat.Result{Failure: chat.Denied}
	err := t.objectToAttaching(name, way)
	if err == nil {
		err = t.permitAttaching(ctx, call, doubt)
	}
	if err != nil {
		result.Text = "It is not attached: " + err.Error() + "."
	} else {
		job, _ := tools.New(chat.Setting{Dir: filepath.Dir(way.Real), Model: t.traits, Tuning: chat.Tuning{NoGitIgnore: true}}, nil).Prepare(call) // it is well formed
		result = job.Run(ctx)
	}
	result.Text = t.Config().Redact(result.Text)
	t.opts.Frontend.Show(session.ToolFinished{Call: call, Result: result})
	if _, refused := errors.AsType[session.Refusal](err); err != nil && !refused {
		return result, err
	}
	result.Text = fmt.Sprintf("--- %s (outside the workspace, so your tools may not reach it) ---\n%s\n", name, result.Text)
	return result, nil
}

func (t *Task) permitAttaching(ctx context.Context, call chat.Call, doubt string) error {
	subject, err := t.Session.Permit(ctx, call, doubt)
	if intent, _ := tools.Understand(call); err == nil && subject != intent.Subject {
		return session.Refusal("its path was changed")
	}
	return err
}

func (t *Task) objectToAttaching(name string, way paths.Way) error {
	if slices.ContainsFunc(append(way.Steps(), paths.From(t.Config().Dir, name)), t.isSecret) {
		return session.Refusal("it is a secret, or looks like one. If it is harmless, copy it to another name")
	}
	if info, err := os.Stat(way.Real); err == nil && info.IsDir() {
		return session.Refusal("it is a folder outside the workspace. Name files in it, or add it with /directory add")
	}
	return nil
}
