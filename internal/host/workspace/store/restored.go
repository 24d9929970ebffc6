package store

// This file says what restores and undos have changed.

import (
	"context"
	"slices"
	"time"
)

// RestoredSince returns what restores and undos have changed since a conversation's last turn began.
func (s *Store) RestoredSince(ctx context.Context, conversation string) (changed []string, err error) {
	list, err := s.listBackTo(func(c Checkpoint) bool { return c.Tool == Start && c.Conversation == conversation })
	if !slices.ContainsFunc(list, func(c Checkpoint) bool { return c.Tool == BeforeRestore }) || list[len(list)-1].Conversation != conversation {
		return nil, err
	}
	return s.restoredIn(ctx, list)
}

// RestoredAfter returns the paths and refs that restores have changed since a time. It passes
// over a restore that goes back only to a later checkpoint, which takes back no earlier work.
func (s *Store) RestoredAfter(ctx context.Context, since time.Time) (changed []string, err error) {
	earlier := func(c Checkpoint) bool { return c.Time.Before(since) }
	list, err := s.listBackTo(earlier)
	list = slices.DeleteFunc(list, earlier)
	later, passed := map[string]bool{}, map[string]bool{} // by name, and by run
	for _, c := range slices.Backward(list) {
		if c.Tool == BeforeRestore {
			passed[c.Run] = later[c.Subject]
		}
		// What reverses a restore that counts must count too, so that the two cancel out.
		isPassed, ofRestore := passed[c.Run]
		later[c.Name] = isPassed || !ofRestore
	}
	list = slices.DeleteFunc(list, func(c Checkpoint) bool { return passed[c.Run] })
	if !slices.ContainsFunc(list, func(c Checkpoint) bool { return c.Tool == BeforeRestore }) {
		return nil, err
	}
	return s.restoredIn(ctx, list)
}

func (s *Store) restoredIn(ctx context.Context, list []Checkpoint) (changed []string, err error) {
	err = s.locked(ctx, func() error {
		var intervals []interval
		for _, run := range slices.Backward(runs(list, LastRun)) {
			if run.Restore {
				more, err := s.intervals(run, nil)
				if intervals = append(intervals, more...); err != nil {
					return err
				}
			}
		}
		changes, err := s.changesIn(intervals)
		if err != nil {
			return err
		}
		for _, file := range slices.Concat(changes.Files, changes.Git) {
			changed = append(changed, file.Path)
		}
		for _, ref := range changes.Refs {
			changed = append(changed, ref.Name)
		}
		return nil
	})
	return changed, err
}

// listBackTo is [Store.List] as far as it is needed, since records are many.
func (s *Store) listBackTo(oldest func(Checkpoint) bool) (list []Checkpoint, err error) {
	names, err := s.names()
	for _, name := range slices.Backward(names) {
		r, err := s.read(name)
		if err != nil {
			continue // pruned just now, or named by an undo
		}
		if list = append(list, r.Checkpoint); oldest(r.Checkpoint) {
			break
		}
	}
	return list, err
}
