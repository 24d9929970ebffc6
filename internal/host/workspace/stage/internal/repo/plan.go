package repo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"iflow/internal/host/workspace/stage/internal/tree"
)

// File is a [Ref], [Index] or [Config] that has changed, and on which sides.
type File struct {
	Place
	InFolder, InStage bool
}

// Refusal is something that does not land.
type Refusal struct {
	Name, Why string
	// Settings, if set, are those that the user can accept.
	Settings []byte
}

// Plan is what it takes for both sides to agree again.
type Plan struct {
	*Repo
	Refusals []Refusal

	// folder and stage are the refs of each side. Down and up are their new values, or empty.
	folder, stage, down, up map[string]string
	indexes                 []*indexes
	configs                 []settings
}

// indexes is one worktree's index on each side, and what both are to have.
type indexes struct {
	name                          string
	folder, stage, merged, theirs index
	// gone is set if it is to be removed, and damaged if the stage's cannot be read.
	gone, damaged bool
}

func keysOf[V any](all ...map[string]V) (keys []string) {
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (p *Plan) refuse(name, why string) {
	p.Refusals = append(p.Refusals, Refusal{Name: p.name(name), Why: why})
}

// Plan reads both sides. It fails with [tree.ErrChanged] if one has changed since it was scanned.
func (r *Repo) Plan(files []File) (*Plan, error) {
	p := &Plan{Repo: r, down: map[string]string{}, up: map[string]string{}}
	var disputed []string
	var err error
	if slices.ContainsFunc(files, func(f File) bool { return f.Class() == Ref }) {
		if disputed, err = p.planRefs(); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		switch file.Class() {
		case Index:
			err = p.planIndex(file, disputed)
		case Config:
			err = p.planConfig(file)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// foldersOf returns the names that some refs lie beneath.
func foldersOf(refs map[string]string) map[string]bool {
	folders := map[string]bool{}
	for name, value := range refs {
		for above := path.Dir(name); value != "" && above != "."; above = path.Dir(above) {
			folders[above] = true
		}
	}
	return folders
}

// planRefs returns the refs that both sides have moved.
func (p *Plan) planRefs() (disputed []string, err error) {
	if p.folder, err = p.readRefs(p.Folder); err != nil {
		return nil, err
	}
	if p.stage, err = p.readRefs(p.Stage); errors.Is(err, tree.ErrChanged) {
		return nil, err
	} else if err != nil {
		p.refuse("packed-refs", err.Error())
		return nil, nil
	}
	after := maps.Clone(p.folder)
	for _, name := range keysOf(p.Base.Refs, p.folder, p.stage) {
		worktree, _ := worktreeOf(name)
		switch was, users, agents := p.Base.Refs[name], p.folder[name], p.stage[name]; {
		case users == agents:
			p.Base.set(name, users)
		case agents == was, p.Foreign(worktree):
			p.up[name] = users
		case users == was:
			p.down[name], after[name] = agents, agents
		default:
			disputed = append(disputed, name)
			p.setAside(name, "it has moved in the real folder too")
		}
	}
	folders := foldersOf(after)
	for _, name := range keysOf(p.down) {
		if why := objection(name, p.down[name], after, folders); why != "" {
			p.setAside(name, why)
		}
	}
	return disputed, nil
}

// setAside gives the stage the user's value of a ref, and keeps its own under another name.
func (p *Plan) setAside(name, why string) {
	delete(p.down, name)
	if p.up[name] = p.folder[name]; !tree.PlainName(name) {
		delete(p.up, name)
	}
	if value := p.stage[name]; objectName().MatchString(value) {
		aside := p.aside(value)
		p.down[aside], p.up[aside] = value, value
		why += "; the sandbox's commits are at " + aside
	}
	p.refuse(name, why)
}

// aside returns the ref that keeps a commit which does not land on its branch.
func (p *Plan) aside(commit string) string { return "refs/iflow/" + p.Host.Run + "/" + commit[:12] }

func (p *Plan) planIndex(file File, disputedRefs []string) (err error) {
	x := &indexes{name: file.Name}
	if x.folder, err = p.readIndex(p.Folder, x.name); errors.Is(err, tree.ErrChanged) {
		return err
	} else if err != nil {
		if file.InStage {
			p.refuse(x.name, "the real one cannot be read: "+err.Error())
		}
		return nil
	}
	if x.stage, err = p.readIndex(p.Stage, x.name); errors.Is(err, tree.ErrChanged) {
		return err
	}
	base, _ := parseIndex(p.Base.Indexes[x.name], p.hashSize(), nil) // we wrote it
	branch := strings.TrimPrefix(p.stage[tree.Join(file.Worktree, "HEAD")], symbolic)
	var disputed []string
	// What was staged for commits that are set aside goes with them.
	if x.merged = x.folder; err == nil && !p.Foreign(file.Worktree) && !slices.Contains(disputedRefs, branch) {
		x.merged, x.theirs, disputed = mergeIndexes(base, x.folder, x.stage)
		err = x.merged.check(x.theirs)
	}
	if err != nil {
		x.merged, x.theirs, x.damaged = x.folder, nil, true
		p.refuse(x.name, err.Error())
	} else if disputed != nil {
		p.refuse(x.name, fmt.Sprintf("%q has been staged in the real folder too", disputed[0]))
	}
	absent := func(t *tree.Tree) bool { return t.At(p.name(x.name)).Kind == tree.Absent }
	x.gone = len(x.merged) == 0 && (file.InFolder && absent(p.Folder) || file.InStage && absent(p.Stage) && !p.Foreign(file.Worktree))
	p.indexes = append(p.indexes, x)
	return nil
}

// differs reports whether a side's index is to be written.
func (p *Plan) differs(x *indexes, t *tree.Tree, has index) bool {
	return !x.merged.same(has) || x.gone && t.At(p.name(x.name)).Kind != tree.Absent || x.damaged && t == p.Stage
}

// Lands reports whether the folder is to change.
func (p *Plan) Lands() bool {
	return len(p.down) > 0 || slices.ContainsFunc(p.indexes, func(x *indexes) bool { return p.differs(x, p.Folder, x.folder) }) ||
		slices.ContainsFunc(p.configs, func(s settings) bool { return s.keys != nil })
}

// Check fails unless the folder has every object that its refs and indexes would need.
func (p *Plan) Check(ctx context.Context) error {
	var wanted []string
	for name, value := range p.down {
		if _, own := worktreeOf(name); objectName().MatchString(value) && (own == "HEAD" || strings.HasPrefix(own, "refs/heads/")) {
			wanted = append(wanted, value+"^{commit}")
		} else if objectName().MatchString(value) {
			wanted = append(wanted, value)
		}
	}
	for _, x := range p.indexes {
		wanted = append(wanted, x.theirs.objects()...)
	}
	return p.complete(ctx, wanted, p.folder)
}

// Land changes the folder, after [Plan.Check]. Refs and indexes move together.
func (p *Plan) Land(ctx context.Context) error {
	for _, s := range p.configs {
		if err := p.landConfig(ctx, s); err != nil {
			return err
		}
		p.Base.Configs[s.name] = s.stage
	}
	for _, key := range p.Keys() {
		p.Base.Added[key] = true
	}
	if err := p.move(p.Folder, p.down, func(x *indexes) index { return x.folder }); err != nil {
		return err
	}
	for name, value := range p.down {
		if p.Base.set(name, p.stage[name]); objectName().MatchString(value) && !slices.Contains(p.Base.Had, value) {
			p.Base.Landed[value] = true
		}
	}
	for _, x := range p.indexes { // until the stage has the rest
		if len(x.theirs) > 0 && !x.merged.same(x.stage) {
			p.Base.Indexes[x.name] = x.stage.encode(p.hashSize(), nil)
		}
	}
	return nil
}

// Raise changes the stage. Unless landed is set, what that has changed is still to land afterwards.
func (p *Plan) Raise(landed bool) (raised bool, err error) {
	for _, s := range p.configs {
		if landed {
			p.Base.Configs[s.name] = s.stage
		}
		if err := p.raiseConfig(s); err != nil {
			return false, err
		}
	}
	if err := p.move(p.Stage, p.up, func(x *indexes) index { return x.stage }); err != nil {
		return false, err
	}
	for _, x := range p.indexes {
		agreed := x.folder
		if raised = raised || p.differs(x, p.Stage, x.stage); landed {
			agreed = x.merged
		}
		p.Base.Indexes[x.name] = agreed.encode(p.hashSize(), nil)
	}
	users := maps.Clone(p.up)
	maps.DeleteFunc(users, func(name, _ string) bool { return p.down[name] != "" })
	for name, value := range users {
		p.Base.set(name, value)
	}
	p.Base.own(users)
	p.Base.noteHeads()
	raised = raised || len(p.up) > 0
	p.Base.Made = p.Base.Made && !raised && !slices.ContainsFunc(p.configs, func(s settings) bool { return s.up })
	return raised, nil
}

// move writes one side's refs and indexes, under git's locks.
func (p *Plan) move(t *tree.Tree, refs map[string]string, has func(*indexes) index) error {
	locks := map[string]bool{}
	changed := slices.DeleteFunc(slices.Clone(p.indexes), func(x *indexes) bool { return !p.differs(x, t, has(x)) })
	for _, x := range changed {
		locks[x.name] = true
	}
	for name := range refs {
		worktree, _ := worktreeOf(name)
		locks["packed-refs"], locks[tree.Join(worktree, "HEAD")] = true, true
	}
	if len(locks) == 0 {
		return nil
	}
	return p.locked(t, keysOf(locks), func() error {
		for name := range refs {
			if err := p.unchanged(t, name); err != nil {
				return err
			}
		}
		for _, x := range changed {
			if err := p.writeIndex(t, x.name, has(x), x.merged, x.gone); err != nil {
				return err
			}
		}
		return p.writeRefs(t, refs)
	})
}
