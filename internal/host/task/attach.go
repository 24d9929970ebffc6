package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"iflow/agent/tools"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

// maxAttached bounds the files from outside the workspace that come with one prompt.
const maxAttached = 20

// include has the next prompt come with the files that a line names. The sandbox reads those
// that it could have written. The host reads the rest, which the sandbox cannot see.
func (t *Task) include(ctx context.Context, line string) {
	cfg := t.Config()
	reach := cfg.Reach()
	if box := t.Sandbox(); box != nil {
		reach = append(reach, box.WritableOnHost...)
	}
	var inside []string
	var attached []chat.Result
	for _, name := range mentions(cfg.Dir, cfg.UserHome, line) {
		way := paths.Trace(paths.From(cfg.Dir, name))
		switch {
		case t.mixed || way.Touches(reach) || cfg.OpenRoot() != "" && way.Touches([]string{cfg.OpenRoot()}):
			inside = append(inside, name)
		case len(attached) == maxAttached:
			t.notices.Tell(fmt.Sprintf("%s is not attached, since %d files are already", name, maxAttached))
		default:
			attached = append(attached, t.attach(ctx, name, way))
		}
	}
	t.Session.Include(inside, attached)
}

// attach reads a file as the tool would, and shows that as a call.
func (t *Task) attach(ctx context.Context, name string, way paths.Way) chat.Result {
	args, _ := json.Marshal(map[string]string{"file_path": way.Real}) // of strings
	call := chat.Call{ID: "attached", Name: "read_file", Args: string(args)}
	t.opts.Frontend.Show(session.ToolStarted{Call: call, Subject: name})
	result := chat.Result{Failure: chat.Denied}
	if err := cmp.Or(t.objectToAttaching(name, way), t.permitAttaching(ctx, call)); err != nil {
		result.Text = "It is not attached: " + err.Error() + "."
	} else {
		job, _ := tools.New(chat.Setting{Dir: filepath.Dir(way.Real), Model: t.traits, Tuning: chat.Tuning{NoGitIgnore: true}}, nil).Prepare(call) // it is well formed
		result = job.Run(ctx)
	}
	result.Text = t.Config().Redact(result.Text)
	t.opts.Frontend.Show(session.ToolFinished{Call: call, Result: result})
	result.Text = fmt.Sprintf("--- %s (outside the workspace, so your tools may not reach it) ---\n%s\n", name, result.Text)
	return result
}

func (t *Task) permitAttaching(ctx context.Context, call chat.Call) error {
	subject, err := t.Session.Permit(ctx, call)
	if intent, _ := tools.Understand(call); err == nil && subject != intent.Subject {
		return errors.New("its path was changed")
	}
	return err
}

func (t *Task) objectToAttaching(name string, way paths.Way) error {
	if slices.ContainsFunc(append(way.Steps(), paths.From(t.Config().Dir, name)), t.isSecret) {
		return errors.New("it is a secret, or looks like one. If it is harmless, copy it to another name")
	}
	if info, err := os.Stat(way.Real); err == nil && info.IsDir() {
		return errors.New("it is a folder outside the workspace. Name files in it, or add it with /directory add")
	}
	return nil
}
