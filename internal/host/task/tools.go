package task

import (
	"context"
	"errors"
	"strings"
	"time"

	"iflow/checkpoint"
	"iflow/internal/host/addons/toolbox"
	"iflow/internal/shared/link"
)

// personsPatience is how long after a server's start a person's prompt still waits
// for it. Unlike a headless run, a person can ask again once it is there.
const personsPatience = 2 * time.Second

func newToolbox(opts Options) *toolbox.Toolbox {
	options := toolbox.Options{Config: opts.Config, Version: strings.TrimPrefix(opts.UserAgent, "iflow/"), Warn: opts.Warn}
	if opts.Approver != nil {
		options.Patience = personsPatience
	}
	return toolbox.New(options)
}

// started notes a new guest. Within a turn it gets its servers at once, since it may
// have replaced another in the middle of a reply.
func (r *Run) started(guest *link.Guest) {
	if r.unequipped = guest; r.guard.open {
		r.equip()
	}
}

// equip starts the servers of a guest that has none yet. A program may change files
// as it starts, so it waits for the turn's checkpoint; failing that, for the next start.
func (r *Run) equip() {
	if r.unequipped == nil {
		return
	}
	if r.Tools.RunsPrograms() {
		if err := r.guard.Ready(); err != nil {
			if !errors.Is(err, context.Canceled) {
				r.warnOnce("no MCP server is started, since what it changed could not be undone: " + err.Error())
			}
			return
		}
	}
	r.Tools.Start(r.unequipped)
	r.unequipped = nil
}

// equipAtAnyTime is [Run.equip], with a turn of the servers' own if none is open.
// That one ends when they are up, and holds up no prompt.
func (r *Run) equipAtAnyTime(ctx context.Context) {
	if r.unequipped == nil || r.guard.open || !r.Tools.RunsPrograms() {
		r.equip()
		return
	}
	r.guard.Begin(ctx, checkpoint.Note{Subject: "the start of the MCP servers"})
	r.guard.EndAtClose(checkpoint.Note{})
	r.equip()
	turn := r.guard.turn
	go func() {
		r.Tools.Settle()
		r.working.Lock()
		defer r.working.Unlock()
		if r.guard.turn == turn {
			r.guard.end(ctx)
		}
	}()
}
