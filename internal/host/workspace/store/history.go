package store

import (
	"path"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/workspace/store/internal/tree"
)

// Run is the checkpoints that are undone together: those of a run, a turn or a restore.
type Run struct {
	// Subject is the first prompt or command. It is not safe to display as it is.
	Subject string
	Time    time.Time
	// Restore is set for a restore or an undo, and Unfinished if that was interrupted.
	Restore, Unfinished bool
	// Killed is set for a run whose last call has no known end.
	Killed bool
	// Passed counts the later runs that changed nothing.
	Passed int

	checkpoints []Checkpoint // oldest first
	next        *Checkpoint  // the first of anything else after them
	unread      []string     // the names of all the records that cannot be read
	redo        bool         // whether it is a restore that brought back what another took
}

// groups sorts a list into runs or turns, and keeps its order. A record that
// cannot be read is a group of its own, so that an undo does not reach past it.
func groups(list []Checkpoint, span Span) (all [][]Checkpoint) {
	type key struct {
		run  string
		turn int
	}
	at := map[key]int{}
	for _, c := range list {
		k := key{run: c.Run}
		if span == LastTurn {
			k.turn = c.Turn
		}
		switch i, known := at[k]; {
		case c.Problem != "":
			all = append(all, []Checkpoint{c})
		case known:
			all[i] = append(all[i], c)
		case c.Run != "":
			at[k], all = len(all), append(all, []Checkpoint{c})
		}
	}
	return all
}

// runs describes the groups of a list, newest first.
func runs(list []Checkpoint, span Span) (all []*Run) {
	var unread []string
	redoes := map[string]bool{} // by the name of each restore's checkpoint
	for _, c := range slices.Backward(list) {
		if c.Problem != "" {
			unread = append(unread, c.Name)
		} else if redo, ofRestore := redoes[c.Subject]; c.Tool == BeforeRestore {
			redoes[c.Name] = ofRestore && !redo
		}
	}
	for _, group := range groups(list, span) {
		slices.Reverse(group)
		first, last := group[0], group[len(group)-1]
		run := &Run{Subject: first.Subject, Time: first.Time, Restore: first.Tool == BeforeRestore, checkpoints: group, unread: unread, redo: redoes[first.Name]}
		if i := slices.IndexFunc(group, func(c Checkpoint) bool { return c.Tool == Start && c.Subject != "" && c.Conversation != "" }); i >= 0 {
			run.Subject = group[i].Subject // rather than the start of the servers
		}
		run.Unfinished = last.Tool == BeforeRestore && last.Marks != nil
		run.Killed = last.Tool != End && last.latest().Then != ByUser
		if i := slices.IndexFunc(list, func(c Checkpoint) bool { return c.Name == last.Name }); i > 0 {
			run.next = &list[i-1]
		}
		all = append(all, run)
	}
	return all
}

// interval is the time between two states.
type interval struct {
	before, after state
	stretch
}

// stretch says whose doing an interval's changes are.
type stretch struct {
	owner Owner
	// widened is set if it ends in a checkpoint that may save an ignored file for the first time.
	widened bool
}

// intervals cuts a run up. One that was killed lasts until the next checkpoint of
// anything else, or until the present, which may be nil.
func (s *Store) intervals(run *Run, present state) (all []interval, err error) {
	states := map[string]state{}
	at := func(c Checkpoint, commit string) state {
		if c.Commit = commit; states[commit] == nil && err == nil {
			states[commit], err = s.stateOf(c)
		}
		return states[commit]
	}
	var now state
	var owner Owner
	for n, c := range run.checkpoints {
		if n > 0 && slices.ContainsFunc(run.unread, func(name string) bool { return run.checkpoints[n-1].Name < name && name < c.Name }) {
			owner = Uncertain // the record between them may have been that of a call
		}
		for i, mark := range c.states() {
			next := at(c, mark.Commit)
			if now != nil {
				all = append(all, interval{now, next, stretch{owner, i == 0 && c.files() != nil}})
			}
			now, owner = next, mark.Then
		}
	}
	switch {
	case run.Killed && run.next != nil && run.next.Problem == "":
		all = append(all, interval{now, at(*run.next, run.next.Commit), stretch{owner: Uncertain}})
	case run.Killed && present != nil:
		all = append(all, interval{now, present, stretch{owner: Uncertain}})
	}
	return all, err
}

// edit is what became of one path in an interval.
type edit struct {
	before, after tree.Node
	stretch
}

// editsOf returns what the run did to a root, or may have done.
func editsOf(root string, intervals []interval) (edits []edit) {
	for _, i := range intervals {
		e := edit{i.before[root], i.after[root], i.stretch}
		if i.before.whole() != i.after.whole() { // an earlier release was killed, and saw less
			if e.before.Kind == tree.Absent {
				continue
			}
			e.after.Perm = e.before.Perm
		}
		if e.before != e.after && e.owner != ByUser {
			edits = append(edits, e)
		}
	}
	return edits
}

// rootsOf names the roots in any of the states.
func rootsOf(intervals []interval, more ...state) []string {
	for _, i := range intervals {
		more = append(more, i.before, i.after)
	}
	return keysOf(more...)
}

// beneath returns what became of each entry of a folder.
func (s *Store) beneath(edits []edit) (map[string][]edit, error) {
	entries := map[string][]edit{}
	var known tree.Node
	var listing tree.Listing
	for _, e := range edits {
		before, err := listing, error(nil)
		if e.before != known {
			before, err = tree.Read(s.db, e.before)
		}
		if known = e.after; err == nil {
			listing, err = tree.Read(s.db, e.after)
		}
		if err != nil {
			return nil, err
		}
		for name, n := range before {
			if n != listing[name] && !strings.Contains(name, "/") {
				entries[name] = append(entries[name], edit{n, listing[name], e.stretch})
			}
		}
		for name, n := range listing {
			if before[name].Kind == tree.Absent && !strings.Contains(name, "/") {
				entries[name] = append(entries[name], edit{after: n, stretch: e.stretch})
			}
		}
	}
	return entries, nil
}

// sift prepares the edits of one path. Net has them joined where nobody came between.
// All keeps them apart, for what is beneath the path.
func sift(edits []edit) (all, net []edit) {
	for _, e := range edits {
		if len(net) == 0 && e.before.Kind == tree.LeftOut && e.after.Saved() && (e.widened || e.before.Why == 0) {
			continue // it came to be saved, which is no change
		}
		if last := len(all) - 1; last >= 0 && all[last].after == e.before && e.before.Kind == tree.LeftOut {
			all[last].after = e.after
		} else {
			all = append(all, e)
		}
		net = joined(net, e)
	}
	return all, net
}

// joined adds an edit, as a part of the last one if it goes on from there.
func joined(edits []edit, e edit) []edit {
	if last := len(edits) - 1; last >= 0 && edits[last].after == e.before {
		e.before, e.owner, edits = edits[last].before, max(e.owner, edits[last].owner), edits[:last]
	}
	if e.before == e.after {
		return edits
	}
	return append(edits, e)
}

func involvesUnsaved(edits []edit) bool {
	return slices.ContainsFunc(edits, func(e edit) bool { return e.before.Kind == tree.LeftOut || e.after.Kind == tree.LeftOut })
}

// shape is a node without what is beneath it.
func shape(n tree.Node) tree.Node {
	if n.Kind == tree.Dir {
		return tree.Node{Kind: tree.Dir, Perm: n.Perm}
	}
	return n
}

// shapes returns what some edits did to the path itself.
func shapes(edits []edit) (own []edit) {
	for _, e := range edits {
		own = joined(own, edit{shape(e.before), shape(e.after), e.stretch})
	}
	return own
}

// place is a path in a root.
type place struct{ root, name string }

func (p place) below(name string) place { return place{p.root, path.Join(p.name, name)} }
