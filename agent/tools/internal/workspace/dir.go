package workspace

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"iflow/internal/shared/ignore"
)

// Filter says which ignore files to honour; see [ignore.Tree].
type Filter struct {
	Git, Agent bool
}

func (p *Path) tree(f Filter) ignore.Tree {
	return ignore.Tree{Root: p.root, Git: f.Git, Agent: f.Agent}
}

// admit checks a path that the model has named outright. Git's ignore files do
// not stand in its way, since build output and dependencies are worth reading,
// but the agent's own do: the user wrote them to keep the model out.
func (p *Path) admit(f Filter) error {
	isDir := p.IsDir()
	byAgent := f.Agent && p.tree(Filter{Agent: true}).Ignores(p.rel, isDir)
	if byAgent && !p.tree(Filter{}).Ignores(p.rel, isDir) { // .git is hidden, but by no file
		return p.explain(errors.New("excluded by .iflowignore or .geminiignore; do without it, or ask the user"))
	}
	return nil
}

// List reads a directory.
func (p *Path) List(f Filter) (ignore.Listing, error) {
	if err := p.admit(f); err != nil {
		return ignore.Listing{}, err
	}
	listing, err := p.tree(f).List(p.rel)
	return listing, p.explain(err)
}

// Walk visits what lies below a directory, as [ignore.Tree.Walk] does.
func (p *Path) Walk(ctx context.Context, f Filter, visit ignore.Visitor) error {
	if err := p.admit(f); err != nil {
		return err
	}
	atTop := p.real == filepath.Dir(p.real)
	return p.explain(p.tree(f).Walk(ctx, p.rel, func(e ignore.Entry, err error) error {
		if atTop && reserved(filepath.Join(p.real, e.Path)) {
			return fs.SkipDir
		}
		return visit(e, err)
	}))
}
