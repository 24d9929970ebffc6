package scan

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/paths"
)

// This file decides what is saved. The first scan decides by the ignore files and the
// rules. After it, what was saved stays saved and what was left out stays left out, so
// nothing that a sandbox writes can take a file out of the checkpoints.

const (
	// A rebuildable folder that appears after the first scan is saved while it is this small.
	smallFiles, smallBytes = 1000, 16 << 20
	// leastCharge is what a file takes of the budget however small it is, as it does of a disk.
	leastCharge = 4 << 10
)

type coverage struct {
	// settled is whether the first scan is done.
	settled bool
	forced  forced
	// All that is beneath whole is saved too.
	whole map[string]bool
	// admitted is the ignored files that the budget has room for, and spent their size.
	admitted map[string]bool
	spent    int64

	mu      *sync.RWMutex // guards the rest during a scan
	left    map[string]tree.Reason
	waiting []candidate
}

// candidate is an ignored file that waits for the budget.
type candidate struct {
	path   string
	size   int64
	stored bool
}

func newCoverage() coverage {
	return coverage{forced: forced{paths: map[string]bool{}}, whole: map[string]bool{}, admitted: map[string]bool{}, left: map[string]tree.Reason{}, mu: new(sync.RWMutex)}
}

// Reconsider has the next scan decide afresh what is covered. What was forced stays so.
func (s *Scanner) Reconsider() {
	forced := s.forced
	s.coverage, s.stale = newCoverage(), true
	s.forced = forced
}

// Leave has a path left out, as an earlier scan left it out, unless it is forced.
func (s *Scanner) Leave(path string, why tree.Reason) {
	if why == tree.Rebuildable || why == tree.OverBudget || why == tree.TooLarge {
		s.left[path] = why
	}
}

// Opens reports whether forcing a path would lead into a folder that is left out as a whole.
func (s *Scanner) Opens(path string) bool {
	for dir := filepath.Dir(path); !s.forced.has(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if s.left[dir] != 0 {
			return true
		}
	}
	return false
}

// save saves a path or leaves it out. The place is its parent's, with the path's own name.
func (p *pass) save(at place, info fs.FileInfo, before *entry) (*entry, error) {
	if before.known != nil {
		before = before.known
	}
	isFile := info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink
	p.mu.RLock()
	why := cmp.Or(p.left[at.path], at.leave)
	p.mu.RUnlock()
	if p.whole[at.path] {
		why, at.small = 0, true
	}
	at.leave = why
	forced := (why != 0 || at.ignored) && p.forced.has(at.path) // which is of no account otherwise
	// kept is whether the path has been saved since the first scan.
	kept := p.settled && before.node.Saved() || p.admitted[at.path]

	switch {
	case p.isSecret(at.path, info, before):
		if slices.ContainsFunc(p.unseen, func(own string) bool { return paths.Within(own, at.path) }) {
			return &entry{node: tree.Node{Kind: tree.LeftOut, Why: tree.Secret}}, nil
		}
		return p.leaveOut(at, info, tree.Secret, before), nil
	case why != 0 && !forced:
		return p.leaveOut(at, info, why, before), nil
	case !isFile && !info.IsDir():
		return p.leaveOut(at, info, tree.Special, before), nil
	case isFile && info.Size() > p.limits.MaxFile:
		return p.leaveOut(at, info, tree.TooLarge, before), nil
	case isFile && (!at.ignored || forced || kept || at.small):
		return p.file(at.Root, info, before)
	case isFile:
		e := p.leaveOut(at, info, tree.OverBudget, before)
		if p.limits.Budget > 0 {
			p.mu.Lock()
			defer p.mu.Unlock()
			e.known, p.waiting = before, append(p.waiting, candidate{at.path, info.Size(), p.stored(disk.StampOf(info), before)})
		}
		return e, nil
	case !at.ignored || why != 0 || at.small:
	case p.limits.Budget <= 0 && !kept && !forced:
		return p.leaveOut(at, info, tree.OverBudget, before), nil
	case kept && !before.small, at.top.Keep != nil, !rebuildable(at, info.Name()):
	case p.settled && p.stillSmall(at, info, before):
		at.small = true
	case forced:
		at.leave = p.remember(at.path, tree.Rebuildable)
	default:
		return p.leaveOut(at, info, tree.Rebuildable, before), nil
	}
	e, err := p.subdir(at, info, before)
	if err == nil {
		e.small = at.small
	}
	return e, err
}

func (p *pass) isSecret(path string, info fs.FileInfo, before *entry) bool {
	// The number of a secret that was deleted can go to another file.
	hidden, known := p.hiddenIDs[disk.IDOf(info)]
	switch {
	case p.hidden[path], known && (hidden.IsDir() && info.IsDir() || hidden.ModTime().Equal(info.ModTime())):
		return true
	case !p.settled:
		return false
	case before.node.Why == tree.Secret:
		return true
	}
	unread := !before.node.Saved() || before.node.Hash == emptyBlob
	return p.secret != nil && unread && info.Mode().IsRegular() && info.Size() > 0 && !p.forced.has(path) && p.secret(path)
}

var emptyBlob = plumbing.ComputeHash(plumbing.BlobObject, nil)

func rebuildable(at place, name string) bool {
	return rules.Rebuildable(name, func(marker string) bool {
		_, err := at.Lstat(marker)
		return err == nil
	})
}

func (p *pass) stillSmall(at place, info fs.FileInfo, before *entry) bool {
	if before.dir != nil && before.stamp.ID == disk.IDOf(info) && p.unchanged(at.path, before.dir) {
		return true
	}
	total := p.summarize(at, info)
	return total.files <= smallFiles && total.bytes <= smallBytes
}

func (p *pass) remember(path string, why tree.Reason) tree.Reason {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left[path] = why
	return why
}

// leaveOut notes a path with a fingerprint. A folder's takes a walk, so it is
// renewed only after [Scanner.LookAtAll].
func (p *pass) leaveOut(at place, info fs.FileInfo, why tree.Reason, before *entry) *entry {
	e := &entry{node: tree.Node{Kind: tree.LeftOut, Why: why, Folder: info.IsDir()}}
	if why == tree.Rebuildable || why == tree.TooLarge || why == tree.OverBudget && info.IsDir() {
		p.remember(at.path, why)
	}
	if why == tree.TooLarge || why == tree.Special && !at.ignored || why == tree.OverBudget && p.limits.Budget > 0 {
		e.skip = &Skip{Path: at.path, Why: why, Size: info.Size()}
	}
	switch {
	case why == tree.Special:
	case !info.IsDir():
		e.node.Hash = fingerprint("", info)
	case why == tree.Secret: // small, and its owner may change it between calls
		e.node.Hash, e.linked = p.summarize(at, info).hash, true
	case !p.renew && before.node.Why == why && before.stamp.ID == disk.IDOf(info):
		return before
	default:
		e.node.Hash, e.stamp.ID = p.summarize(at, info).hash, disk.IDOf(info)
	}
	return e
}

// admit shares out the budget, smallest first, and reports whether any file got a share.
func (s *Scanner) admit() (some bool) {
	if s.waiting == nil {
		return false
	}
	slices.SortFunc(s.waiting, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.size, b.size), strings.Compare(a.path, b.path)) })
	room := s.limits.Room()
	for _, c := range s.waiting {
		charge := max(c.size, leastCharge)
		if s.spent+charge > s.limits.Budget || !c.stored && charge > room {
			s.left[c.path] = tree.OverBudget
			continue
		}
		if s.admitted[c.path], s.spent, some = true, s.spent+charge, true; !c.stored {
			room -= charge
		}
		s.touch(filepath.Dir(c.path))
	}
	s.waiting = nil
	return some
}
