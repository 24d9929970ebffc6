package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/tree"
)

// The stashes are the lines of a log, and the ref is only the newest. They do not build on
// each other as commits do, so each is taken back by itself.
const (
	stashRef = "refs/stash"
	stashLog = "logs/" + stashRef
)

// stash is a line of the log. About is who made it, when, and its message.
type stash struct{ commit, about string }

// stashes returns those of a git directory, oldest first.
func (s *Store) stashes(dir tree.Node) (list []stash, err error) {
	file, err := tree.Lookup(s.db, dir, stashLog)
	if err != nil || file.Kind != tree.File {
		return nil, err
	}
	log, _, err := s.text(file, maxPacked)
	for line := range strings.Lines(log) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3); len(fields) == 3 && plumbing.IsHash(fields[1]) {
			list = append(list, stash{fields[1], fields[2]})
		}
	}
	return list, err
}

// revertStashes adds the log without the stashes that the run made, and with those that it
// dropped. It returns the value for the ref, or false if the log does not decide that.
func (r *reverter) revertStashes(now, goal tree.Node, ref string, own []edit, fixes map[string]tree.Node) (newest string, ok bool, err error) {
	var known []stash // in the order in which they appeared
	moved, errMoved := moves(own, func(dir tree.Node) (map[string]string, error) {
		list, err := r.stashes(dir)
		values := map[string]string{}
		for _, s := range list {
			if values[s.commit+s.about] = s.commit; !slices.Contains(known, s) {
				known = append(known, s)
			}
		}
		return values, err
	})
	present, errPresent := r.stashes(now)
	got, errGot := r.stashes(goal)
	if err := cmp.Or(errMoved, errPresent, errGot); err != nil || len(moved) == 0 {
		return "", false, err
	}
	known = append(known, slices.DeleteFunc(slices.Clone(present), func(s stash) bool { return slices.Contains(known, s) })...)
	if ref != "" && !slices.ContainsFunc(known, func(s stash) bool { return s.commit == ref }) {
		return "", false, nil
	}
	wanted := slices.DeleteFunc(known, func(s stash) bool {
		if list := moved[s.commit+s.about]; list != nil {
			return list[0].before == ""
		}
		return !slices.Contains(present, s)
	})
	var log []byte
	for _, s := range wanted {
		log = append(log, cmp.Or(newest, strings.Repeat("0", len(s.commit)))+" "+s.commit+" "+s.about+"\n"...)
		newest = s.commit
	}
	switch {
	case slices.Equal(wanted, got):
	case log == nil:
		fixes[stashLog] = tree.Node{}
	default:
		err = r.fix(fixes, stashLog, log)
	}
	return newest, true, err
}
