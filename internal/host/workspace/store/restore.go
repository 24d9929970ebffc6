package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/hint"
)

// Restore carries out a plan, and returns the checkpoint that it first makes of the
// present. Nothing may write to the workspace meanwhile. The plan is worked out
// again, so whatever has changed since it was shown is saved too.
//
// All data is checked before any file is touched. If some is damaged, the rest is
// restored, and the error is [ErrDamaged].
func (s *Store) Restore(ctx context.Context, plan *Plan, note Note) (saved Checkpoint, err error) {
	note.Tool, note.Subject, note.Run, note.Then = BeforeRestore, plan.Target.Name, rand.Text(), ByRun
	if plan.Run != nil && plan.Run.Unfinished {
		note.Subject, note.Run, note.Turn = plan.Target.Subject, plan.Target.Run, plan.Target.Turn
	}
	err = s.locked(ctx, func() error {
		return s.withPlan(ctx, plan, true, func(fresh *Plan) (err error) {
			if err := fresh.Blocked(); err != nil {
				return err
			}
			if fresh.Empty() && fresh.Damage() != nil {
				return fresh.Damage()
			}
			if saved, err = s.announce(fresh, note); err != nil {
				return err
			}
			if err := s.apply(fresh.steps, s.locate); err != nil {
				return hint.Errorf("the restore stopped part of the way: %w", err).Try("%s", howToRecover(saved))
			}
			note.Tool, note.Subject, note.Then = End, "", ByUser
			_, err = s.create(context.WithoutCancel(ctx), note)
			return errors.Join(err, fresh.Damage())
		})
	})
	return saved, err
}

// Blocked returns why an undo cannot go ahead, or nil.
func (p *Plan) Blocked() error {
	if err := p.Overlaps(); err != nil || p.undo.Force || len(p.inUse) == 0 {
		return err
	}
	return hint.Errorf("%w, since that would corrupt a database:%s", ErrConflict, lines(p.inUse)).
		Try("stop that process first; with --force, the rest is undone and the database is left")
}

// Overlaps is [Plan.Blocked] for the user's later work alone.
func (p *Plan) Overlaps() error {
	if len(p.conflicts) == 0 || p.undo.Force {
		return nil
	}
	return hint.Errorf("%w, since later work would go too:%s", ErrConflict, lines(p.conflicts)).
		Try("with --force, the undo saves the present and goes ahead")
}

// Damage names what the plan leaves as it is because its saved data is damaged, or because
// a repository would lack objects. It is nil if there is no such thing.
func (p *Plan) Damage() error {
	list := p.damaged
	if list == nil && p.stuck != nil {
		return hint.Errorf("the workspace can be restored only in part:%s", lines(p.stuck)).
			Try("fetch the missing commits from a remote or a backup, and reset the branches yourself")
	} else if list == nil {
		return nil
	}
	return hint.Errorf("%w, so %s could not be restored:%s", ErrDamaged, count(len(list), "path"), lines(list)).
		Try("run iflow checkpoint verify; another checkpoint may have them")
}

func lines(list []Omission) string {
	const shown = 20
	var b strings.Builder
	for _, o := range list[:min(len(list), shown)] {
		b.WriteString("\n  " + o.String())
	}
	if len(list) > shown {
		fmt.Fprintf(&b, "\n  and %d more", len(list)-shown)
	}
	return b.String()
}

// announce makes a durable checkpoint of the present, with what the plan will make of it,
// before that becomes the only way back or on.
func (s *Store) announce(p *Plan, note Note) (c Checkpoint, err error) {
	c.Note = note
	s.stamp(&c, time.Now())
	batch := s.db.BeginReadable()
	defer batch.Discard()
	before, err := s.commit(s.db.Begin(), p.from[project].Hash, c.Name)
	if err != nil {
		return Checkpoint{}, err
	}
	goal, err := s.outcome(batch, p)
	if err != nil {
		return Checkpoint{}, err
	}
	listing, err := tree.Read(s.db, goal[project])
	if err != nil {
		return Checkpoint{}, err
	}
	id, err := join(batch, listing, goal)
	if err == nil {
		id, err = s.commit(batch, id, "after "+c.Name)
	}
	if c.Commit, c.Marks = before.String(), []Mark{{id.String(), ByUser}}; err == nil {
		err = s.db.Sync()
	}
	if err == nil {
		err = s.record(c)
	}
	if err != nil {
		return Checkpoint{}, err
	}
	file, err := os.OpenFile(s.recordPath(c.Name), os.O_WRONLY, 0)
	if err != nil {
		return c, err
	}
	return c, errors.Join(file.Sync(), file.Close(), objects.SyncDir(s.opts.Records))
}

// outcome returns the present with the plan's steps taken.
func (s *Store) outcome(batch *objects.Batch, p *Plan) (goal state, err error) {
	goal = maps.Clone(p.from)
	nodes := map[string]map[string]tree.Node{}
	for _, st := range p.steps {
		if nodes[st.root] == nil {
			nodes[st.root] = map[string]tree.Node{}
		}
		nodes[st.root][st.name] = st.to
	}
	for root, nodes := range nodes {
		self, changed := nodes[top]
		delete(nodes, top)
		n, err := tree.Graft(s.db, batch, goal[root], nodes)
		if err != nil {
			return nil, err
		}
		if goal[root] = n; changed && n.Kind == tree.Dir && self.Kind == tree.Dir {
			goal[root] = tree.Node{Kind: tree.Dir, Perm: self.Perm, Hash: n.Hash}
		} else if changed {
			goal[root] = self
		}
	}
	return goal, nil
}

// Unfinished returns a warning if the last thing to happen was a restore that did not end.
func (s *Store) Unfinished() (warning string) {
	if last, err := s.Find("1"); err == nil && last.Tool == BeforeRestore {
		return "a restore was interrupted, so the workspace may be in between\nhint: " + howToRecover(last)
	}
	return ""
}

func howToRecover(saved Checkpoint) string {
	finish := "iflow undo"
	if saved.Marks == nil { // an earlier release did not record what it meant to do
		finish = "iflow checkpoint restore " + saved.Subject
	}
	return fmt.Sprintf("finish it with %s, or go back with iflow checkpoint restore %s", finish, saved.Name)
}
