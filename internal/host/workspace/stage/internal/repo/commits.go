package repo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/workspace/stage/internal/tree"
)

// This file brings the commits of a copy, whose folder may have moved on since it was made.

// Checkout is one worktree's refs on both sides.
type Checkout struct {
	*Plan
	worktree string
	// Start is the commit that the copy was made at, Users the one that the folder is at
	// now, and Agents the copy's. Each is empty where there is none yet.
	Start, Users, Agents string
	// given is the values at which the folder has had the copy's other branches and tags.
	given map[string]string
}

// Checkout begins a plan that changes nothing yet.
func (r *Repo) Checkout(worktree string) (c *Checkout, err error) {
	p := &Plan{Repo: r, down: map[string]string{}}
	if p.folder, err = r.readRefs(r.Folder); err != nil {
		return nil, err
	}
	if p.stage, err = r.readRefs(r.Stage); err != nil {
		return nil, err
	}
	head := tree.Join(worktree, "HEAD")
	return &Checkout{Plan: p, worktree: worktree, given: map[string]string{},
		Start: resolve(r.Base.Refs, head), Users: resolve(p.folder, head), Agents: resolve(p.stage, head)}, nil
}

// Has reports whether a commit is in the history of the folder's HEAD.
func (c *Checkout) Has(ctx context.Context, commit string) bool {
	return c.leadsTo(ctx, commit, c.Users)
}

// HasRewritten reports whether the user has kept the copy's commits from since to commit, which once
// put the folder at tip, in another form, as after a rebase or a squash. It goes by whether
// the folder's HEAD has one of their files as they left it.
func (c *Checkout) HasRewritten(ctx context.Context, since, commit, tip string) bool {
	states, err := c.indexesOf(ctx, since, commit, tip, c.Users)
	if err != nil {
		return false // git has pruned them
	}
	before, after, landed, now := states[0], states[1], states[2], states[3]
	has := func(files index, e entry) bool {
		i, found := files.find(e.path)
		return found && files[i].same(e)
	}
	return slices.ContainsFunc(after, func(e entry) bool {
		i, found := landed.find(e.path)
		return found && !has(before, e) && has(now, landed[i])
	})
}

func (r *Repo) indexesOf(ctx context.Context, commits ...string) (all []index, err error) {
	all = make([]index, len(commits))
	for i, commit := range commits {
		if all[i], err = r.indexOf(ctx, commit); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (c *Checkout) leadsTo(ctx context.Context, earlier, later string) bool {
	if earlier == "" || earlier == later || later == "" {
		return earlier == "" || earlier == later
	}
	_, err := c.git(ctx, "", "merge-base", "--is-ancestor", earlier, later)
	return err == nil
}

// branch returns the ref that a commit would move on one side.
func (c *Checkout) branch(refs map[string]string) string {
	head := tree.Join(c.worktree, "HEAD")
	if target, isSymbolic := strings.CutPrefix(refs[head], symbolic); isSymbolic {
		return target
	}
	return head
}

const stashRef = "refs/stash"

// Others returns the branches, tags and stash that the sandbox has made or moved, but for the
// branch that it is on and what the folder has been given.
func (c *Checkout) Others() []string {
	return slices.DeleteFunc(keysOf(c.stage), func(name string) bool {
		value := c.stage[name]
		return !strings.HasPrefix(name, "refs/heads/") && !strings.HasPrefix(name, "refs/tags/") && name != stashRef ||
			name == c.branch(c.stage) || !objectName().MatchString(value) || value == c.Base.Refs[name] || value == c.folder[name] || value == c.given[name]
	})
}

// Gift is one of [Checkout.Others] as the folder has got it. It is stored.
type Gift struct {
	Name, Value string
	// At is the ref that was written, which is another if the name could not be had.
	At string
}

// Gifts returns what the plan does with [Checkout.Others].
func (c *Checkout) Gifts() (gifts []Gift) {
	for _, name := range c.Others() {
		if value := c.stage[name]; c.down[name] != "" {
			gifts = append(gifts, Gift{name, value, name})
		} else if aside := c.aside(value); c.down[aside] != "" {
			gifts = append(gifts, Gift{name, value, aside})
		}
	}
	return gifts
}

// Given keeps a ref from landing again, whatever the user has done with it since.
func (c *Checkout) Given(g Gift) { c.given[g.Name] = g.Value }

// Moved reports whether the copy has commits, branches or tags that it did not have at some commit.
func (c *Checkout) Moved(since string) bool {
	return c.Agents != "" && c.Agents != since || len(c.Others()) > 0
}

// Adds returns those of [Checkout.Others] that the plan gives the folder.
func (c *Checkout) Adds() []string {
	return slices.DeleteFunc(c.Others(), func(name string) bool { return c.down[name] == "" || c.folder[name] != "" })
}

// Brought is what became of a copy's commits.
type Brought struct {
	// Commits counts those that are added to Branch, which is then at Tip.
	Commits     int
	Branch, Tip string
}

// PlanCommits puts the commits that the copy has made since one on top of the folder's HEAD, and
// gives the folder the copy's new branches and tags. What does not fit is set aside under
// refs/iflow. The folder must have the copy's objects.
func (c *Checkout) PlanCommits(ctx context.Context, since string) (b Brought, err error) {
	c.up = map[string]string{}
	for _, name := range c.Others() {
		if name == c.branch(c.folder) && c.Agents != since && c.leadsTo(ctx, c.stage[name], c.Agents) {
			continue // its commits come with the later ones
		}
		if name == stashRef { // it may hold what the user had not committed, which the copy's files then lack
			c.setAside(name, "a copy's stash is not added to yours, but git stash apply can take its newest entry")
		} else if c.folder[name] != "" {
			c.setAside(name, "the real folder has it too")
		} else if why := objection(name, c.stage[name], c.folder, foldersOf(c.folder)); why != "" {
			c.setAside(name, why)
		} else {
			c.down[name] = c.stage[name]
		}
	}
	if c.Agents == "" || c.Agents == since {
		return Brought{}, nil
	}
	if err := c.complete(ctx, []string{c.Agents + "^{commit}"}, c.folder); err != nil {
		return Brought{}, err
	}
	if c.Has(ctx, c.Agents) {
		return Brought{}, nil
	}
	b, err = c.advance(ctx, since)
	if err != nil && ctx.Err() == nil {
		aside := c.aside(c.Agents)
		c.down[aside] = c.Agents
		c.refuse(c.branch(c.folder), fmt.Sprintf("%v; the copy's commits are at %s", err, aside))
		return Brought{}, nil
	}
	return b, err
}

// Revived returns the paths that the copy's commits change, from since to tip, and that the user has put back
// as they were at since. Changed returns the folder's file, if that is not as the copy last had it from there.
func (c *Checkout) Revived(ctx context.Context, since, tip string, changed func(path string) (tree.Change, bool)) (paths []string) {
	states, err := c.indexesOf(ctx, since, c.Users, tip)
	if err != nil {
		return nil // it is only for a warning
	}
	before, now, after := states[0], states[1], states[2]
	at := func(files index, path string) (e entry) {
		if i, found := files.find(path); found {
			e = files[i]
		}
		return e
	}
	for _, e := range slices.Concat(now, after) {
		was := at(now, e.path)
		if was.object == at(after, e.path).object || was.object != at(before, e.path).object {
			continue
		}
		if file, is := changed(e.path); is && (was.object == "" && file.Kind == tree.Absent || was.object != "" && c.isFiltered(ctx, was, file)) {
			paths = append(paths, e.path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Merging reports whether a merge, a rebase or the like has stopped on one side.
func (c *Checkout) Merging(side *tree.Tree) bool {
	return slices.ContainsFunc([]string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"}, func(name string) bool {
		return side.At(c.name(tree.Join(c.worktree, name))).Kind != tree.Absent
	})
}

// advance moves the folder's branch and index. After an error the plan is as it was.
func (c *Checkout) advance(ctx context.Context, since string) (Brought, error) {
	if c.Merging(c.Folder) {
		return Brought{}, errors.New("a merge or rebase is under way in the real folder")
	}
	if !c.leadsTo(ctx, since, c.Agents) {
		return Brought{}, errors.New("the copy has left or rewritten the history that it began with")
	}
	wanted := []string{"rev-list", "--reverse", "--first-parent", c.Agents}
	if since != "" {
		wanted = append(wanted, "^"+since)
	}
	listed, err := c.git(ctx, "", wanted...)
	if err != nil {
		return Brought{}, err
	}
	commits, ref := strings.Fields(listed), c.branch(c.folder)
	for len(commits) > 0 && c.Has(ctx, commits[0]) { // as after the user has merged a branch with them
		since, commits = commits[0], commits[1:]
	}
	b := Brought{Commits: len(commits), Branch: strings.TrimPrefix(ref, "refs/heads/"), Tip: c.Agents}
	if c.Users != since {
		if b.Tip, b.Commits, err = c.replay(ctx, since, commits); err != nil {
			return Brought{}, err
		} else if b.Commits == 0 { // the branch has their changes, so they count as brought
			return b, nil
		}
	}
	if why := objection(ref, b.Tip, c.folder, foldersOf(c.folder)); why != "" {
		return Brought{}, errors.New(why)
	}
	if err := c.followInIndex(ctx, b.Tip); err != nil {
		return Brought{}, fmt.Errorf("what you have staged is in the way: %w", err)
	}
	c.down[ref] = b.Tip
	return b, nil
}

// replay makes each commit's change again on the folder's HEAD, as a rebase does. One that changes nothing there is left out.
func (c *Checkout) replay(ctx context.Context, since string, commits []string) (tip string, made int, err error) {
	before, err := c.indexOf(ctx, since)
	if err != nil {
		return "", 0, err
	}
	files, err := c.indexOf(ctx, c.Users)
	if err != nil {
		return "", 0, err
	}
	tip = c.Users
	for _, commit := range commits {
		after, err := c.indexOf(ctx, commit)
		if err != nil {
			return "", 0, err
		}
		merged, err := c.mergeFiles(ctx, before, files, after)
		if err != nil {
			return "", 0, fmt.Errorf("the copy's commits conflict with yours in %w", err)
		}
		if before = after; merged.same(files) {
			continue
		}
		text, err := c.readObject(ctx, "commit", commit)
		if err != nil {
			return "", 0, err
		}
		if tip, err = c.commit(ctx, merged, tip, c.mergedIn(ctx, text, tip)+authorship(text)); err != nil {
			return "", 0, err
		}
		files, made = merged, made+1
	}
	return tip, made, nil
}

// mergedIn returns the lines that name a merge's later parents, for when tip takes the place of its
// first. One that forks from a commit which tip lacks is left out, since it would bring that too.
func (c *Checkout) mergedIn(ctx context.Context, commit, tip string) (lines string) {
	var parents []string
	for _, line := range strings.Split(commit, "\n")[1:] { // git heeds only those that follow the tree
		parent, found := strings.CutPrefix(line, "parent ")
		if !found || !objectName().MatchString(parent) {
			break
		}
		parents = append(parents, parent)
	}
	for i := 1; i < len(parents); i++ {
		forks, err := c.git(ctx, "", "merge-base", "--all", parents[0], parents[i])
		lacks := func(fork string) bool { return !c.leadsTo(ctx, fork, tip) }
		if err == nil && !slices.ContainsFunc(strings.Fields(forks), lacks) {
			lines += "parent " + parents[i] + "\n"
		}
	}
	return lines
}

// authorship returns what stays of a commit's text when it gets another parent. A signature would not hold.
func authorship(commit string) string {
	header, message, _ := strings.Cut(commit, "\n\n")
	var kept strings.Builder
	for line := range strings.Lines(header + "\n") {
		if field, _, _ := strings.Cut(line, " "); field == "author" || field == "committer" || field == "encoding" {
			kept.WriteString(line)
		}
	}
	return kept.String() + "\n" + message
}

// commit gives the folder one, whose text ends in rest.
func (r *Repo) commit(ctx context.Context, files index, parent, rest string) (string, error) {
	root, err := r.writeTree(ctx, files)
	if err != nil {
		return "", err
	}
	if parent != "" {
		rest = "parent " + parent + "\n" + rest
	}
	return r.writeObject(ctx, "commit", "tree "+root+"\n"+rest)
}

// followInIndex keeps what the user has staged when HEAD moves to a commit.
func (c *Checkout) followInIndex(ctx context.Context, tip string) (err error) {
	x := &indexes{name: tree.Join(c.worktree, "index")}
	if x.folder, err = c.readIndex(c.Folder, x.name); err != nil {
		return err
	}
	before, err := c.indexOf(ctx, c.Users)
	if err != nil {
		return err
	}
	after, err := c.indexOf(ctx, tip)
	if err != nil {
		return err
	}
	if x.merged, err = c.mergeFiles(ctx, before, x.folder, after); err == nil {
		c.indexes = append(c.indexes, x)
	}
	return err
}
