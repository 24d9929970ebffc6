package stage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/docker/go-units"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// maxNew bounds the paths that one landing adds. The largest dependency folders have a third of it.
const maxNew = 500_000

// landing is what one round takes from a pair's stage to its folder.
type landing struct {
	*pair
	*round
	// files is in order, and has no part of a repository. Pointers are the ".git" files.
	files, pointers []string
	repos           []*repoLanding
	rebuildable     bool
	// These are for a copy. Merged has what lands in place of the stage's version of a
	// file, and same is the files that have all of the stage's changes already.
	merged map[string]tree.Change
	same   []string
	// room is what was free on the folder's disk.
	room int64
}

func (l *landing) empty() bool { return l.files == nil && l.pointers == nil && l.repos == nil }

// prepare sorts out what is pending. It raises what the user has changed, and returns what is to land.
func (p *pair) prepare(r *round) (*landing, error) {
	l := &landing{pair: p, round: r}
	p.sawChange = false
	defer func() { r.surprised = r.surprised || p.sawChange }()
	if len(p.pending) == 0 {
		return l, nil
	}
	var users []string
	for name := range p.pending {
		if inFolder, inStage := p.sides(name); inFolder {
			users = append(users, name)
		} else if !inStage || tree.IsDraft(name) {
			delete(p.pending, name)
		}
	}
	if users != nil {
		p.obeyed = nil
	}
	for _, name := range p.findSecrets(users) {
		p.forget(name)
	}

	waiting := p.databases(r)
	inRepos := map[string][]string{}
	for _, name := range keys(p.pending) {
		inFolder, inStage := p.sides(name)
		at, inGit := p.locate(name)
		// A switch to another branch and back writes a file, and leaves it as it was.
		if a := p.agreed[name]; inFolder && inStage && !p.altered(p.folder, name, a.Folder) {
			a.Folder, inFolder = p.folder.At(name), false
			p.set(name, a)
		}
		switch {
		case waiting[name], !p.pending[name]:
		case tree.IsDraft(name):
			delete(p.pending, name)
		case inGit && p.isRepoWork(at, name):
			inRepos[at.Dir] = append(inRepos[at.Dir], name)
		case inFolder && inStage && p.alike(name):
		case inFolder:
			if err := p.raise(name, r); err != nil {
				return nil, err
			}
		case !r.lands || r.Moment < StepEnd && p.isDependency(name):
			delete(p.pending, name)
			p.later[name] = true
		case path.Base(name) == ".git":
			l.pointers = append(l.pointers, name)
		default:
			l.files, l.rebuildable = append(l.files, name), l.rebuildable || p.isDependency(name)
		}
	}
	for _, dir := range keys(inRepos) {
		if err := l.prepareRepo(dir, inRepos[dir]); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// alike settles a name that is the same on both sides.
func (p *pair) alike(name string) bool {
	users, agents := p.folder.Read(name), p.stage.Read(name)
	if p.isHidden(name) && users.Kind != tree.Absent || !users.Same(agents) {
		return false
	}
	sum, _ := agents.Sum() // if it has changed since, the next scan tells
	p.agree(name, agreement{Folder: users.Entry, Stage: agents.Entry, Sum: sum})
	p.held.withdraw(p.folder.Abs(name))
	return true
}

// run deletes before it makes, so that a name can go from one kind or spelling to another.
func (l *landing) run(ctx context.Context) error {
	l.sawChange = false
	defer func() { l.surprised = l.surprised || l.sawChange }()
	l.room = disk.Free(l.folder.Path)
	var added, growth int64
	for _, name := range l.files {
		if l.folder.At(name).Kind == tree.Absent {
			added++
		}
		if now := l.stage.At(name); !l.tooLarge(now) {
			growth += now.Size - l.folder.At(name).Size
		}
	}
	if growth > l.room { // links and holes take no room in the stage
		return fmt.Errorf("it needs %s: %w", units.BytesSize(float64(growth)), syscall.ENOSPC)
	}
	if added > maxNew {
		l.failed = fmt.Errorf("%w: the sandbox has made %d files, and the limit is %d; they are in %s", ErrStopped, added, maxNew, l.stage.Path)
		return l.failed
	}

	gone := func(name string) bool { return l.stage.At(name).Kind == tree.Absent }
	steps := []func() error{
		func() error { return l.each(ctx, l.pointers, gone, true) },
		func() error { return l.dropRepos(ctx) },
		func() error { return l.each(ctx, l.files, gone, true) },
		func() error { return l.each(ctx, l.files, func(name string) bool { return !gone(name) }, false) },
		func() error { return l.landRepos(ctx) },
		func() error { return l.each(ctx, l.pointers, func(name string) bool { return !gone(name) }, false) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (l *landing) each(ctx context.Context, names []string, chosen func(string) bool, backward bool) error {
	order := slices.All(names)
	if backward {
		order = slices.Backward(names)
	}
	for _, name := range order {
		if _, changed := l.sides(name); changed && chosen(name) {
			c, isMerged := l.merged[name]
			if !isMerged {
				c = l.stage.Read(name)
			}
			if err := l.land(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// land vets one change, and makes it or holds it.
func (l *landing) land(ctx context.Context, c tree.Change) error {
	vetted, objection := l.vet(ctx, c)
	switch {
	case objection == nil:
		return l.put(c.Entry, vetted)
	case errors.Is(objection, tree.ErrChanged):
		l.sawChange = true
	case l.alike(c.Name), l.Moment == Meanwhile: // it may be gone again when the command ends
	default:
		l.turnBack(c, objection)
	}
	return nil
}

// turnBack settles a change that does not land.
func (l *landing) turnBack(c tree.Change, why error) {
	var o objection
	if !errors.As(why, &o) {
		o = objection{why.Error(), offered}
	}
	isFolder := c.Kind == tree.Dir && l.folder.At(c.Name).Kind != tree.Link || c.Kind == tree.Absent && l.folder.At(c.Name).Kind == tree.Dir
	switch {
	case isFolder && o.keeping != notKept: // what is in it speaks for it
	case o.keeping == notKept:
		l.refuse(c.Name, o.why, notKept)
	default:
		if err := l.hold(c, o.why, o.keeping); errors.Is(err, tree.ErrChanged) {
			l.sawChange = true
			return
		} else if err != nil {
			return
		}
	}
	l.leaveApart(c.Name)
}

func (l *landing) tooLarge(e tree.Entry) bool {
	const large = 1 << 20
	return e.Size > large && e.Size > l.room/roomDivisor
}

// put writes a vetted change, which was made from some entry of the stage.
func (l *landing) put(from tree.Entry, c tree.Change) error {
	if l.tooLarge(c.Entry) {
		l.strand(c.Name, "it would fill the disk")
		return nil
	}
	was := l.folder.At(c.Name)
	var sum string
	c = summed(c, &sum, false)
	now, err := was, error(nil)
	if c.Kind != tree.Absent || was.Kind != tree.Absent {
		now, err = l.folder.Put(c)
	}
	switch {
	case err == nil:
		l.agree(c.Name, agreement{Folder: now, Stage: from, Landed: was.Kind != tree.Dir || l.agreed[c.Name].Landed, Sum: sum, Apart: c.Size != from.Size})
		if l.held.withdraw(l.folder.Abs(c.Name)); sum != "" && c.Size == from.Size {
			l.recent[c.Name] = true
		}
	case errors.Is(err, fs.ErrPermission) && from.Perm&0o400 == 0 && l.Moment != Last: // the last look opens it
		delete(l.pending, c.Name)
		l.later[c.Name] = true
	case full(err):
		return err
	case l.merged != nil && l.obstructed(c.Name): // no later round would clear the way
		l.turnBack(l.stage.Read(c.Name), objection{err.Error(), notKept})
	case errors.Is(err, tree.ErrChanged) && (!l.final || !l.stage.Current(c.Name)), errors.Is(err, tree.ErrNoFolder) && l.pending[path.Dir(c.Name)]:
		l.sawChange = true
	case errors.Is(err, tree.ErrChanged) && l.merged != nil && was.Kind == tree.File: // a copy that is applied again merges it
		l.sawChange = true
	case errors.Is(err, tree.ErrChanged):
		l.turnBack(l.stage.Read(c.Name), errors.New("it keeps changing in the real folder, or another file there answers to its name"))
	case errors.Is(err, tree.ErrNotEmpty) && slices.ContainsFunc(l.folder.Beneath(c.Name), func(name string) bool { return l.pending[name] || l.later[name] }):
	default:
		l.turnBack(l.stage.Read(c.Name), err)
	}
	return nil
}

// strand leaves a change in the stage, which is then kept.
func (p *pair) strand(name, why string) {
	delete(p.pending, name)
	p.stranded[name] = true
	p.refuse(name, why, notKept)
}
