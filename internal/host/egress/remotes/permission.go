package remotes

import (
	"errors"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/egress"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

const (
	pushFlag  = "--allow-push"
	forceFlag = "--allow-force-push"

	branchPrefix = "refs/heads/"
)

// permission lets the sandbox push to some branches.
type permission struct {
	// remote is empty for all of them.
	remote string
	// branches is a pattern, in which "*" stays within one part of a name and "**" does not.
	branches string
	// force lets it rewrite and delete them too.
	force bool
}

type permissions []permission

func parsePermissions(push, forcePush []string, remotes []configured) (all permissions, _ error) {
	for i, value := range slices.Concat(push, forcePush) {
		p, flag := permission{branches: value, force: i >= len(push)}, pushFlag
		if p.force {
			flag = forceFlag
		}
		if remote, branches, named := strings.Cut(value, ":"); named {
			if !slices.ContainsFunc(remotes, func(r configured) bool { return r.Push && r.Name == remote }) {
				return nil, hint.Errorf("%s %q is %w: there is no remote %q to push to", flag, value, egress.ErrInvalid, remote).Try("git remote -v lists the remotes")
			}
			p.remote, p.branches = remote, branches
		}
		p.branches = strings.TrimPrefix(p.branches, branchPrefix)
		if _, ok := branchOf(branchPrefix + strings.ReplaceAll(p.branches, "*", "x")); !ok || strings.ContainsAny(p.branches, "{}") || p.branches[0] == '+' {
			return nil, hint.Errorf("%s %q is %w: it is not the name of a branch", flag, value, egress.ErrInvalid).Try("write a name such as fix, origin:fix or 'agent/*'")
		}
		all = append(all, p)
	}
	return all, nil
}

// branchOf refuses a name that git could take for that of another ref.
func branchOf(ref string) (branch string, ok bool) {
	branch, ok = strings.CutPrefix(ref, branchPrefix)
	return branch, ok && printable(ref) && plumbing.ReferenceName(ref).Validate() == nil && branch != "HEAD" && !strings.HasPrefix(branch, "refs/")
}

// at returns those that hold at an endpoint.
func (all permissions) at(e *endpoint) permissions {
	return slices.DeleteFunc(slices.Clone(all), func(p permission) bool {
		return !slices.ContainsFunc(e.remotes, func(r configured) bool { return r.Push && (p.remote == "" || p.remote == r.Name) })
	})
}

func (all permissions) allow(branch string, force bool) bool {
	return slices.ContainsFunc(all, func(p permission) bool { return (p.force || !force) && doublestar.MatchUnvalidated(p.branches, branch) })
}

// judge returns why an update is refused, as far as that can be told without its commits.
func (all permissions) judge(u update) error {
	branch, ok := branchOf(u.ref)
	switch {
	case !ok:
		return errors.New("only branches can be pushed")
	case u.to == "":
		return all.judgeForce(branch, "delete")
	case !all.allow(branch, false):
		return hint.Errorf("the login %s can only %s", Name, all).Try("run iflow with %s", words.Join([]string{pushFlag, branch}))
	}
	return nil
}

// judgeForce returns why a branch may not lose commits, if so.
func (all permissions) judgeForce(branch, verb string) error {
	if all.allow(branch, true) {
		return nil
	}
	return hint.Errorf("the login %s may not %s this branch", Name, verb).Try("run iflow with %s", words.Join([]string{forceFlag, branch}))
}

// String says what git can do.
func (all permissions) String() string {
	branches := map[bool][]string{}
	for _, p := range all {
		branches[p.force] = append(branches[p.force], p.branches)
	}
	text := "fetch"
	if len(branches[false]) > 0 {
		text += ", and push to " + strings.Join(branches[false], " or ")
	}
	if len(branches[true]) > 0 {
		text += ", and push to, rewrite or delete " + strings.Join(branches[true], " or ")
	}
	return text
}
