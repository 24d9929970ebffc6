package sandbox

// This file is what differs when the sandbox is on another machine.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/remote"
	"iflow/mounts"
)

func (b *Sandbox) cluster() remote.Cluster {
	s := b.Config.Cluster
	return remote.Cluster{Context: s.Context, Namespace: s.Namespace, RuntimeClass: s.RuntimeClass, NodeSelector: s.NodeSelector,
		Resources: remote.Resources(s.Resources), Patience: time.Duration(s.StartTimeout) * time.Millisecond}
}

// keepToWorkspace takes out of a request what could only be mounted.
func (b *Sandbox) keepToWorkspace(request *mounts.Request) {
	left := slices.Concat(strings.FieldsFunc(request.Shared, func(c rune) bool { return c == ',' }), request.Allowed, request.Addons)
	for _, grant := range request.Granted {
		left = append(left, grant.Value)
	}
	if len(left) > 0 {
		b.Notices.Warn(fmt.Sprintf("a sandbox on another machine gets only the workspace, and not %s\nhint: add a folder to that with --add-dir, or put it in the image", quotedList(left)))
	}
	request.Shared, request.Allowed, request.Addons, request.Granted = "", nil, nil, nil
}

// connectFar sends the workspace to a guest that has just started.
func (b *Sandbox) connectFar(ctx context.Context, in *instance) error {
	go in.guest.KeepAlive()
	defer context.AfterFunc(ctx, in.guest.Close)()
	if err := b.Workspace.Mirror(ctx, in.guest.Mirror, b.git.Files["ignore"]); err != nil {
		return in.explain(err)
	}
	if unsent := b.Workspace.Unsent(); unsent != nil {
		b.Notices.Warn(fmt.Sprintf("what git ignores is not sent to the other machine: %s\nhint: if the work needs any of it, pass --send PATH", quotedList(unsent)))
	}
	return nil
}

const farRule = "The sandbox is on another machine. Files that git ignores, dependencies among them, were not sent, so install what you need. " +
	"$HOME and the dependency folders that you make last only as long as the sandbox."
