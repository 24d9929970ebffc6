package stage

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/survey"
)

// This file takes the user's changes to the stage.

func full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (p *pair) hide(secrets []string) {
	for _, name := range p.names(secrets) {
		p.hidden[name] = true
		for _, name := range append(p.folder.Beneath(name), name) {
			p.secrets[identity(p.folder.At(name))] = true
		}
	}
}

// isHidden reports whether a name is a secret's, or lies in a folder of them.
func (p *pair) isHidden(name string) bool {
	for ; len(p.hidden) > 0 && name != "."; name = path.Dir(name) {
		if p.hidden[name] {
			return true
		}
	}
	return false
}

// findSecrets hides those among some of the folder's files, and returns the ones that are new.
func (p *pair) findSecrets(names []string) (found []string) {
	if p.folder.Path == p.Kept {
		return nil
	}
	written := &survey.Folder{Path: p.folder.Path}
	for _, name := range names {
		switch e := p.folder.At(name); {
		case e.Kind == tree.Absent || e.Kind == tree.Dir || strings.Contains("/"+name, "/.git/"):
		case e.Size > 0 && p.secrets[identity(e)]: // the user has moved it
			found = append(found, name)
		case e.Kind == tree.Link:
			written.Files, written.Links = append(written.Files, name), append(written.Links, name)
		default:
			written.Files = append(written.Files, name)
		}
	}
	if written.Files != nil {
		written.Gits = p.gits()
		found = append(found, p.care.Secrets(written)...)
	}
	found = slices.DeleteFunc(found, p.isHidden)
	for _, name := range found {
		p.hidden[name] = true
	}
	return found
}

// raised is how the copying of one name went.
type raised struct {
	name string
	agreement
	err error
}

// copyUp writes the stage's version of a name. It may run beside itself, for other folders.
func (p *pair) copyUp(name string) (r raised) {
	c := p.folder.Read(name)
	r = raised{name: name, agreement: agreement{Folder: c.Entry, Hidden: p.isHidden(name)}}
	at, inGit := p.locate(name)
	switch {
	case c.Kind == tree.Absent, r.Hidden && p.isHidden(path.Dir(name)), tree.IsDraft(name), inGit && at.Class() == repo.Passing:
		return r
	case r.Hidden && c.Kind == tree.Dir:
		c.Perm |= 0o700
	case r.Hidden:
		c = tree.Text(name, c.Perm, nil)
	case c.Kind == tree.Special:
		return r
	case c.Kind == tree.Dir:
	case inGit && isGitSecret(at):
		return r
	case c.Kind == tree.File && (inGit && strings.HasPrefix(at.Own(), "config") || p.obeyedNow().settings[name]):
		text, err := c.Bytes(repo.MaxConfig)
		c, r.err = c.With(gitdir.Scrubbed(text)), err
	case c.Kind == tree.File && p.Moved && isPointer(name, at, inGit):
		c, r.err = p.repoint(c, p.Copy)
	case !inGit || !p.stage.Idle:
		c = summed(c, &r.Sum, p.record.Use == Copy)
	}
	// What the user has written in place is, since programs watch a file and not its name.
	if was := p.agreed[name]; r.err == nil && !p.stage.Idle && !inGit && !r.Hidden && was.Folder.Inode == c.Inode {
		r.Stage, r.err = p.stage.Overwrite(c)
	} else if r.err == nil {
		r.Stage, r.err = p.stage.Put(c)
	}
	return r
}

// isGitSecret knows the stores of credentials that people keep in a git directory.
func isGitSecret(at repo.Place) bool {
	_, secret := rules.Secret(at.Own())
	return at.Class() == repo.Unknown && !strings.Contains(at.Own(), "/") && (secret || at.Own() == "credentials")
}

// summed has a change note the sum of its content as that is written. It passes over a large one, unless always is set.
func summed(c tree.Change, sum *string, always bool) tree.Change {
	const small = 1 << 20
	if c.Kind != tree.File && c.Kind != tree.Link || c.Size > small && !always {
		return c
	}
	content := c.Content
	c.Content = func(w io.Writer) (err error) {
		teed := tree.Change{Entry: c.Entry, Content: func(hash io.Writer) error { return content(io.MultiWriter(w, hash)) }}
		*sum, err = teed.Sum()
		return err
	}
	return c
}

// settleRaised returns only an error that nothing can get round.
func (p *pair) settleRaised(r raised) error {
	switch {
	case full(r.err):
		return r.err
	case errors.Is(r.err, tree.ErrChanged):
		p.pending[r.name], p.sawChange = true, true
	case r.err != nil:
		if !errors.Is(r.err, fs.ErrPermission) && !errors.Is(r.err, tree.ErrNoFolder) {
			p.refuse(r.name, "it could not be copied to the stage: "+r.err.Error(), notKept)
		}
		p.agree(r.name, agreement{Folder: r.Folder, Stage: p.stage.At(r.name), Apart: true})
	default:
		if p.agree(r.name, r.agreement); r.Sum != "" && (tooRecent(r.Folder) || !p.stage.Idle && tooRecent(r.Stage)) {
			p.recent[r.name] = true
		}
	}
	return nil
}

// raise gives the stage the user's version of a name. The sandbox's is held, if it has one of its own.
func (p *pair) raise(name string, r *round) error {
	users := p.folder.At(name)
	if at, inGit := p.locate(name); inGit && p.bases[at.Dir] != nil {
		p.bases[at.Dir].Made = false
	}
	if dir := path.Dir(name); users.Kind != tree.Absent && p.stage.At(dir).Kind != tree.Dir && !p.isHidden(dir) {
		if err := p.raise(dir, r); err != nil {
			return err
		}
	}
	if p.stage.At(name).Kind == tree.Dir && (users.Kind != tree.Dir || p.isHidden(name)) {
		for _, inner := range slices.Backward(p.stage.Beneath(name)) {
			if !p.displace(inner, r) {
				return nil
			}
		}
	}
	if users.Kind == tree.Absent || users.Kind == tree.Special && !p.isHidden(name) {
		if p.displace(name, r) {
			p.agree(name, agreement{Folder: users})
		}
		return nil
	}
	if !p.holdOwn(name, r) {
		return nil
	}
	return p.settleRaised(p.copyUp(name))
}

// displace takes a name out of the stage, and reports whether it is gone.
func (p *pair) displace(name string, r *round) bool {
	if !p.holdOwn(name, r) {
		return false
	}
	if p.stage.At(name).Kind != tree.Absent {
		if _, err := p.stage.Put(tree.Change{Name: name}); err != nil {
			p.sawChange = true
			return false
		}
	}
	if p.folder.At(name).Kind == tree.Absent {
		p.agree(name, agreement{})
	}
	return true
}

// holdOwn keeps the sandbox's version of a file that is about to give way, and reports whether it may.
func (p *pair) holdOwn(name string, r *round) bool {
	c := p.stage.Read(name)
	_, inGit := p.locate(name)
	if !r.lands || inGit || c.Kind == tree.Dir || p.isDependency(name) || !p.altered(p.stage, name, p.agreed[name].Stage) {
		return true
	}
	if c.Kind == tree.Absent && (p.folder.At(name).Kind == tree.Absent || p.folder.At(name).Kind == tree.Dir) {
		return true
	}
	err := p.hold(c, "it was changed in the real folder too, and that version stays", forced)
	if errors.Is(err, tree.ErrChanged) {
		p.sawChange = true
	}
	return err == nil
}
