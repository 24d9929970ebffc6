package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/tree"
)

// maxPacked bounds the packed refs that are read.
const maxPacked = 64 << 20

// refs returns HEAD and the refs of a saved git directory. A symbolic one has
// the name of another as its value.
func (s *Store) refs(dir tree.Node) (map[string]string, error) {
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

// refChanges lists the refs that differ between two states of a root. Only those for
// which wanted is true are listed. Saved is the state whose commits the workspace may lack.
func (s *Store) refChanges(root string, saved tree.Node, before, after map[string]string, wanted func(name string) bool) (changes []RefChange) {
	commits, done := s.openCommits(root, saved)
	defer done()
	for _, name := range keysOf(before, after) {
		if before[name] == after[name] || !wanted(name) {
			continue
		}
		change := RefChange{Name: s.refLabel(root, name), From: before[name], To: after[name]}
		if name == "HEAD" || strings.HasPrefix(name, "refs/heads/") {
			change.Added, change.Dropped = commits.only(change.To, tips(before, name)), commits.only(change.From, tips(after, name))
		}
		changes = append(changes, change)
	}
	return changes
}

// tips returns what a ref's commits are held against: its other value, or if it has
// none, all the branches.
func tips(refs map[string]string, name string) (values []string) {
	if plumbing.IsHash(refs[name]) {
		return []string{refs[name]}
	}
	for name, value := range refs {
		if name == "HEAD" || strings.HasPrefix(name, "refs/heads/") {
			values = append(values, value)
		}
	}
	return values
}

func (s *Store) refLabel(root, name string) string {
	if root != gitPrefix+".git" {
		name += " in " + strings.TrimPrefix(root, gitPrefix)
	}
	return name
}

// keysOf returns the keys of some maps, sorted.
func keysOf[M ~map[string]V, V any](all ...M) (keys []string) {
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (r RefChange) String() string {
	line := fmt.Sprintf("git      %s: %s -> %s", quote(r.Name), short(r.From), short(r.To))
	if r.Conflict {
		line += " (changed since)"
	}
	for _, commit := range r.Dropped {
		line += "\n             drops " + commit.String()
	}
	return line
}

// Summary says in a few words what became of the ref.
func (r RefChange) Summary() string {
	name := r.Name
	for prefix, kind := range map[string]string{"refs/heads/": "branch ", "refs/tags/": "tag ", "refs/remotes/": "remote branch "} {
		if rest, ok := strings.CutPrefix(r.Name, prefix); ok {
			name = kind + rest
		}
	}
	switch {
	case r.From == "":
		return quote(name) + " created"
	case r.To == "":
		return quote(name) + " deleted, at " + short(r.From)
	}
	return quote(name) + " moved from " + short(r.From) + " to " + short(r.To)
}

func short(value string) string {
	if plumbing.IsHash(value) {
		return value[:8]
	}
	return quote(cmp.Or(plumbing.ReferenceName(value).Short(), "none"))
}
