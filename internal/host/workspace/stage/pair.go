package stage

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/ignore"
	"iflow/internal/shared/paths"
)

// agreement is a path on each side when it last crossed, or was last decided on. It is stored.
type agreement struct {
	Folder, Stage tree.Entry
	// Apart means that the two differ all the same.
	Apart bool
	// Hidden means that the folder has a secret, and the stage a blank or nothing.
	Hidden bool
	// Landed means that what the folder has came from this run.
	Landed bool
	// Sum names the content, if that is small or in a copy.
	Sum string
}

func (a agreement) absent() bool { return a.Folder.Kind == tree.Absent && a.Stage.Kind == tree.Absent }

// pair is a folder and its copy.
type pair struct {
	*Stage
	folder, stage *tree.Tree
	agreed        map[string]agreement
	journal       journal
	// identity is the folder's, and sawChange says that something was not as it had been seen.
	identity  string
	sawChange bool

	// pending may differ from their agreements. Later do, and wait for the end of the
	// step. Stranded can neither land nor be held, so they stay in the stage.
	pending, later, stranded map[string]bool
	// unlisted is the sandbox's folders that cannot be looked into.
	unlisted map[string]bool
	// recent crossed so soon after a write that another could leave their times as they are.
	recent map[string]bool

	// secrets and blanks are the files of the hidden names on each side, by which they are known if they are moved.
	secrets, blanks map[tree.Entry]bool
	// postponed is the folders that a reset has yet to look into.
	postponed []string

	hidden       map[string]bool
	dependencies map[string]bool // by folder, whether it is one of those or lies in one
	repositories
	obeyed *obeyed // nil when it must be worked out again
}

func (s *Stage) openPair(folder string, m manifest) (p *pair, err error) {
	p = &pair{Stage: s, identity: disk.Identity(folder), pending: map[string]bool{}, later: map[string]bool{}, stranded: map[string]bool{},
		unlisted: map[string]bool{}, recent: map[string]bool{}, secrets: map[tree.Entry]bool{}, blanks: map[tree.Entry]bool{}, hidden: map[string]bool{}, dependencies: map[string]bool{}}
	p.repositories = repositories{bases: m.Repositories, open: map[string]*repo.Repo{}, gitDirs: m.GitDirs}
	if p.journal = newJournal(m.replayed); p.bases == nil {
		p.bases = map[string]*repo.Base{}
	}
	if p.folder, err = tree.Open(folder); err != nil {
		return nil, err
	}
	if p.stage, err = tree.Open(s.Copy(folder)); err != nil {
		p.folder.Close()
		return nil, err
	}
	unseen := p.names(s.care.Unseen)
	p.folder.Skip = func(name string) bool { return slices.Contains(unseen, name) || slices.Contains(p.postponed, name) }
	p.stage.Skip, p.folder.Logs = p.folder.Skip, true
	var both sync.WaitGroup
	both.Go(func() { p.folder.Assume(m.side(func(a *agreement) tree.Entry { return a.Folder })) })
	both.Go(func() { p.stage.Assume(m.side(func(a *agreement) tree.Entry { return a.Stage })) })
	p.agreed = make(map[string]agreement, len(m.Agreed))
	for _, line := range m.Agreed {
		if p.agreed[line.Name] = line.Agreed; line.Agreed.Hidden {
			p.hidden[line.Name], p.blanks[identity(line.Agreed.Stage)] = true, true
		}
	}
	both.Wait()
	return p, nil
}

// names returns those of some paths that lie in the folder.
func (p *pair) names(all []string) (names []string) {
	for _, path := range all {
		if name, ok := p.nameOf(path); ok {
			names = append(names, name)
		}
	}
	return names
}

func (p *pair) nameOf(path string) (string, bool) {
	rel, err := filepath.Rel(p.folder.Path, path)
	return filepath.ToSlash(rel), err == nil && paths.Within(path, p.folder.Path)
}

func (p *pair) agree(name string, a agreement) {
	if p.set(name, a); a.Hidden {
		p.secrets[identity(a.Folder)], p.blanks[identity(a.Stage)] = true, true
	}
	delete(p.pending, name)
	delete(p.later, name)
	delete(p.stranded, name)
	delete(p.recent, name)
	if a.absent() {
		delete(p.agreed, name)
	}
}

// amend changes an agreement, and has the name looked at again.
func (p *pair) amend(name string, a agreement) {
	p.set(name, a)
	p.pending[name] = true
}

// set is the one way to change an agreement, since one that the journal misses is never stored.
func (p *pair) set(name string, a agreement) { p.agreed[name], p.journal.names[name] = a, true }

// identity is what stays of a file when it is moved.
func identity(e tree.Entry) tree.Entry {
	return tree.Entry{Kind: e.Kind, Inode: e.Inode, Size: e.Size, Modified: e.Modified}
}

// unknown, as an entry's time of change, makes it differ from any that is seen.
const unknown = -1

// forget has the folder's version of a name count as changed.
func (p *pair) forget(name string) {
	a := p.agreed[name]
	a.Folder.Changed, a.Sum = unknown, ""
	p.amend(name, a)
}

// altered reports whether a side's content is not known to be that of some entry, which was agreed on.
func (p *pair) altered(t *tree.Tree, name string, was tree.Entry) bool {
	c, a := t.Read(name), p.agreed[name]
	if c.Entry == was || c.Kind != was.Kind || c.Perm != was.Perm || c.Size != was.Size || a.Sum == "" || a.Apart {
		return c.Entry != was
	}
	sum, err := c.Sum()
	return err != nil || sum != a.Sum
}

// leaveApart settles a name whose sides stay as they are.
func (p *pair) leaveApart(name string) {
	a := p.agreed[name]
	a.Stage, a.Apart = p.stage.At(name), true
	p.agree(name, a)
}

// sides reports which have changed a name since its agreement.
func (p *pair) sides(name string) (inFolder, inStage bool) {
	a := p.agreed[name]
	return p.folder.At(name) != a.Folder, p.stage.At(name) != a.Stage
}

func (p *pair) scan(ctx context.Context, r *round) error {
	if r.Moment >= StepEnd {
		maps.Copy(p.pending, p.later)
		clear(p.later)
	}
	// The last look is for what the sandbox has left.
	err := p.scanBoth(ctx, r.all, r.all || r.Moment == Last)
	for err == nil && r.Moment == Last && p.openUp() {
		err = p.scanSide(ctx, p.stage, true)
	}
	p.checkRecent()
	return err
}

// openUp lets its owner read what the sandbox has made unreadable, and reports whether there was any.
func (p *pair) openUp() (opened bool) {
	grant := func(name string, needed fs.FileMode) bool {
		e := p.stage.At(name)
		return e.Perm&needed != needed && p.stage.Root().Chmod(name, e.Perm|needed) == nil
	}
	for _, dir := range p.stage.AllClosed() {
		if grant(dir, 0o500) {
			opened = true
		} else if p.folder.At(dir).Kind == tree.Absent || p.agreed[dir].Landed {
			p.unlisted[dir] = true
			p.refuse(dir, "what is in it lies too deep, or cannot be listed", notKept)
		}
	}
	for name := range p.pending {
		if _, changed := p.sides(name); changed && p.stage.At(name).Kind == tree.File && os.Geteuid() != 0 && grant(name, 0o400) {
			opened = true
		}
	}
	return opened
}

func (p *pair) scanBoth(ctx context.Context, allOfFolder, allOfStage bool) error {
	var inFolder, inStage []string
	var both errgroup.Group
	both.Go(func() (err error) { inFolder, err = p.folder.Scan(ctx, allOfFolder); return err })
	both.Go(func() (err error) { inStage, err = p.stage.Scan(ctx, allOfStage); return err })
	err := both.Wait()
	p.note(inFolder)
	p.note(inStage)
	return err
}

func (p *pair) scanSide(ctx context.Context, t *tree.Tree, all bool) error {
	changed, err := t.Scan(ctx, all)
	p.note(changed)
	return err
}

func (p *pair) note(changed []string) {
	for _, name := range changed {
		p.pending[name] = true
	}
}

// tooRecent reports whether a file could be written again within the same tick of its clock.
func tooRecent(e tree.Entry) bool {
	tick := 20 * time.Millisecond
	if e.Changed%1e6 == 0 { // a file system that counts whole seconds, or pairs of them
		tick = 2 * time.Second
	}
	return e.Kind == tree.File && time.Since(time.Unix(0, e.Changed)) < tick
}

// checkRecent finds the writes that have left no trace but in a file's content.
func (p *pair) checkRecent() {
	for name := range p.recent {
		a := p.agreed[name]
		if !tooRecent(a.Folder) && !tooRecent(a.Stage) {
			delete(p.recent, name)
		}
		for t, e := range map[*tree.Tree]*tree.Entry{p.folder: &a.Folder, p.stage: &a.Stage} {
			if now, err := t.Read(name).Sum(); err == nil && now != a.Sum && t.At(name) == *e {
				e.Changed = unknown
				p.amend(name, a)
			}
		}
	}
}

// isDependency reports whether a name lies in a folder that git ignores and a tool can fill again.
func (p *pair) isDependency(name string) bool {
	dir := path.Dir(name)
	if dir == "." {
		return false
	}
	is, known := p.dependencies[dir]
	if !known {
		exists := func(name string) bool {
			return p.stage.At(name).Kind != tree.Absent || p.folder.At(name).Kind != tree.Absent
		}
		is = p.isDependency(dir) || rules.Rebuildable(dir, exists) && ignore.Tree{Root: p.folder.Root(), Git: true}.Ignores(dir, true)
		p.dependencies[dir] = is
	}
	return is
}

// unlanded is for [Stage.Unlanded]. A repository counts as one name.
func (p *pair) unlanded() (names []string) {
	files, names := map[string][]repo.File{}, keys(p.unlisted)
	for _, name := range slices.Concat(keys(p.pending), keys(p.later), keys(p.stranded)) {
		inFolder, inStage := p.sides(name)
		at, inGit := p.locate(name)
		switch {
		case !inStage, tree.IsDraft(name):
		case inGit && p.byValue(at, name):
			files[at.Dir] = append(files[at.Dir], repo.File{Place: at, InFolder: inFolder, InStage: true})
		case !inGit && !p.altered(p.stage, name, p.agreed[name].Stage):
		case !inGit && !p.folder.Read(name).Same(p.stage.Read(name)):
			names = append(names, name)
		}
	}
	for dir, files := range files {
		if r := p.repo(dir); r.Exists(p.stage) {
			if plan, err := r.Plan(files); err != nil || plan.Lands() {
				names = append(names, dir)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// hasVisibleWork passes over what git ignores, such as a server's log, which suits any branch.
func (p *pair) hasVisibleWork() bool {
	rules := ignore.Tree{Root: p.folder.Root(), Git: true}
	return slices.ContainsFunc(p.unlanded(), func(name string) bool { return !rules.Ignores(name, p.stage.At(name).Kind == tree.Dir) })
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
