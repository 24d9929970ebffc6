package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/checkpoint/internal/tree"
)

// refs returns HEAD and the refs of a saved git directory. A symbolic one has
// the name of another as its value.
func (s *Store) refs(dir tree.Node) (map[string]string, error) {
	const maxPacked = 64 << 20
	listing, err := tree.Read(s.db, dir)
	if err != nil {
		return nil, err
	}
	refs := map[string]string{}
	note := func(name, value string) {
		refs[name] = strings.TrimSpace(strings.TrimPrefix(value, "ref: "))
	}
	packed, _, err := s.text(listing["packed-refs"], maxPacked)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(packed) {
		if id, name, ok := strings.Cut(strings.TrimSpace(line), " "); ok && id != "#" {
			note(name, id)
		}
	}
	loose := func(name string, n tree.Node) error {
		value, _, err := s.text(n, 1<<10)
		if value != "" {
			note(name, value)
		}
		return err
	}
	return refs, cmp.Or(loose("HEAD", listing["HEAD"]), tree.Walk(s.db, listing["refs"], "refs/", loose))
}

func (s *Store) refChanges(root string, n sides, spared map[gitFile]string) (changes []RefChange, err error) {
	before, errBefore := s.refs(n.from)
	after, errAfter := s.refs(n.to)
	left, errLeft := s.refs(n.since)
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		change := RefChange{name, before[name], after[name], n.since.Saved() && left[name] != before[name]}
		if root != gitPrefix+".git" {
			change.Name += " in " + strings.TrimPrefix(root, gitPrefix)
		}
		if change.From != change.To && spared[gitFile{root, name}] == "" {
			changes = append(changes, change)
		}
	}
	return changes, cmp.Or(errBefore, errAfter, errLeft)
}

func (r RefChange) String() string {
	line := fmt.Sprintf("git      %s: %s -> %s", quote(r.Name), short(r.From), short(r.To))
	if r.Conflict {
		line += " (changed since)"
	}
	return line
}

func short(value string) string {
	if plumbing.IsHash(value) {
		return value[:8]
	}
	return quote(cmp.Or(plumbing.ReferenceName(value).Short(), "none"))
}
