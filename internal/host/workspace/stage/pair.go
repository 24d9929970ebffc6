package stage

import (
	"context"
	"crypto/sha256"
	"maps"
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
	// Sum, in a copy, names the content.
	Sum string
}

// pair is a folder and its copy.
type pair struct {
	*Stage
	folder, stage *tree.Tree
	agreed        map[string]agreement
	// changed is whether agreed has, since it was stored.
	changed bool
	// identity is the folder's, and sawChange says that something was not as it had been seen.
	identity  string
	sawChange bool

	// pending may differ from their agreements. Later do, and wait for the end of the
	// step. Stranded can neither land nor be held, so they stay in the stage.
	pending, later, stranded map[string]bool
	// recent has the content of files that crossed so soon after a write that another
	// write could leave their times as they are.
	recent map[string][sha256.Size]byte

	hidden       map[string]bool
	dependencies map[string]bool // by folder, whether it is one of those or lies in one
	repositories
	obeyed *obeyed // nil when it must be worked out again
}

func (s *Stage) openPair(folder string, m manifest) (p *pair, err error) {
	p = &pair{Stage: s, identity: disk.Identity(folder), pending: map[string]bool{}, later: map[string]bool{}, stranded: map[string]bool{},
		recent: map[string][sha256.Size]byte{}, hidden: map[string]bool{}, dependencies: map[string]bool{}}
	p.repositories = repositories{bases: m.Repositories, open: map[string]*repo.Repo{}, gitDirs: m.GitDirs}
	if p.bases == nil {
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
	p.folder.Skip = func(name string) bool { return slices.Contains(unseen, name) }
	p.stage.Skip, p.folder.Logs = p.folder.Skip, true
	var both sync.WaitGroup
	both.Go(func() { p.folder.Assume(m.side(func(a *agreement) tree.Entry { return a.Folder })) })
	both.Go(func() { p.stage.Assume(m.side(func(a *agreement) tree.Entry { return a.Stage })) })
	p.agreed = make(map[string]agreement, len(m.Agreed))
	for _, line := range m.Agreed {
		if p.agreed[line.Name] = line.Agreed; line.Agreed.Hidden {
			p.hidden[line.Name] = true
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
	p.changed = true
	delete(p.pending, name)
	delete(p.later, name)
	delete(p.stranded, name)
	delete(p.recent, name)
	if p.agreed[name] = a; a.Folder.Kind == tree.Absent && a.Stage.Kind == tree.Absent {
		delete(p.agreed, name)
	}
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
	if err := p.scanBoth(ctx, r.all, r.all || r.Moment == Last); err != nil {
		return err
	}
	p.checkRecent()
	return nil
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
	for name, sum := range p.recent {
		a := p.agreed[name]
		if !tooRecent(a.Folder) && !tooRecent(a.Stage) {
			delete(p.recent, name)
		}
		for t, e := range map[*tree.Tree]*tree.Entry{p.folder: &a.Folder, p.stage: &a.Stage} {
			if now, err := t.Read(name).Sum(); err == nil && now != sum && t.At(name) == *e {
				e.Changed = 0
				p.agreed[name], p.pending[name] = a, true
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
	files := map[string][]repo.File{}
	for _, name := range slices.Concat(keys(p.pending), keys(p.later), keys(p.stranded)) {
		inFolder, inStage := p.sides(name)
		at, inGit := p.locate(name)
		switch {
		case !inStage, tree.IsDraft(name):
		case inGit && p.byValue(at, name):
			files[at.Dir] = append(files[at.Dir], repo.File{Place: at, InFolder: inFolder, InStage: true})
		case !inGit && p.record.Use == Copy && !p.altered(p.stage, name, p.agreed[name].Stage):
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

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
