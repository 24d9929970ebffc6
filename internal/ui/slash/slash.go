// Package slash has the parts of the slash commands that the terminal and an editor share.
package slash

import (
	"context"
	"slices"

	"iflow/internal/host/project"
	"iflow/internal/host/task"
)

// Widen carries out "/sandbox VERB VALUE", and reports whether that is a way to let the sandbox have more.
func Widen(ctx context.Context, t *task.Task, verb, value string) (known bool, err error) {
	grants := []project.GrantKind{project.Login, project.Mount, project.Reveal, project.Env, project.Forward, project.Publish}
	switch source := "/sandbox " + verb; {
	case value == "":
	case verb == "allow":
		return true, t.AllowHost(ctx, value, source)
	case slices.Contains(grants, project.GrantKind(verb)):
		return true, t.Grant(ctx, project.Grant{Kind: project.GrantKind(verb), Value: value, Source: source})
	}
	return false, nil
}
