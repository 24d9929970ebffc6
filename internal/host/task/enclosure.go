package task

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/policy"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// Enclosure is a text or an image that a front end has, and sends with a prompt.
type Enclosure struct {
	// Name says what it is. Path is the absolute one of the file that it comes from, if any.
	Name, Path string
	Text       string
	Image      *chat.Image
}

// Enclose has the next prompt come with some enclosures. They pass neither the sandbox
// nor the policy on their way, so those from a file that either keeps from the model
// are left out, with a warning. It starts the sandbox, to see what that hides.
//
// Mixed says that the prompt itself may hold the project's words beside the user's.
// The host then attaches no file that it names.
func (t *Task) Enclose(ctx context.Context, enclosures []Enclosure, mixed bool) error {
	t.working.Lock()
	defer t.working.Unlock()
	t.mixed = mixed
	if slices.ContainsFunc(enclosures, func(e Enclosure) bool { return e.Path != "" }) {
		if err := t.start(ctx); err != nil {
			return err
		}
	}
	var text strings.Builder
	var images []chat.Image
	for _, e := range enclosures {
		switch why := t.withheld(e.Path); {
		case why != "":
			t.notices.Say(fmt.Sprintf("%q is not sent to the model, since %s", e.Path, why))
			fmt.Fprintf(&text, "--- %s ---\n[This is kept from you.]\n", e.Name)
		case e.Image != nil:
			images = append(images, *e.Image)
		default:
			fmt.Fprintf(&text, "--- %s ---\n%s\n", e.Name, e.Text)
		}
	}
	t.Session.Enclose(t.Config().Redact(text.String()), images)
	return nil
}

// withheld says why the model may not have a file's content from anyone but the sandbox.
func (t *Task) withheld(path string) (why string) {
	if path == "" {
		return ""
	}
	// A link's own name counts, and so does that of its target.
	for _, path := range []string{filepath.Join(paths.Real(filepath.Dir(path)), filepath.Base(path)), paths.Real(path)} {
		if t.isSecret(path) {
			return "it is hidden, or looks like a secret\nhint: if the model should have it, pass --reveal PATH, and name it in the prompt with @"
		}
		read := policy.Call{Tool: "read_file", Effect: chat.Reads, Subject: path, Args: map[string]any{"file_path": path}}
		if verdict := t.Session.Policy().Judge(read); verdict.Outcome == policy.Deny && verdict.Rule != nil {
			return "a rule denies reading it\nhint: see " + verdict.Rule.Origin
		}
	}
	return ""
}

// isSecret goes by names as well as covers: the file may be unsaved, or outside the workspace.
func (t *Task) isSecret(path string) bool {
	cfg := t.workspace.Original(t.Config())
	private := slices.Concat(cfg.KeyFiles, cfg.UserDirs())
	for _, name := range rules.SecretInHome {
		private = append(private, filepath.Join(cfg.UserHome, name))
	}
	if view := t.box.Load().Plan().View; view != nil {
		for _, m := range view.Mounts {
			if m.Role == mounts.Hidden {
				private = append(private, m.Over)
			}
		}
	}
	var patterns secrets.Patterns
	for _, pattern := range cfg.Sandbox.HiddenPaths {
		if pattern = paths.ExpandHome(pattern, cfg.UserHome); filepath.IsAbs(pattern) {
			private = append(private, pattern)
		} else {
			patterns.Hidden = append(patterns.Hidden, pattern)
		}
	}
	top := filepath.VolumeName(path) + string(filepath.Separator)
	if i := slices.IndexFunc(cfg.Workspace(), func(dir string) bool { return paths.Within(path, dir) }); i >= 0 {
		top = cfg.Workspace()[i]
	}
	return patterns.Hide(top, path) || slices.ContainsFunc(private, func(p string) bool { return paths.Within(path, paths.Real(p)) })
}
