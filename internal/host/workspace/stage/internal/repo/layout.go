package repo

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/lazy"
)

// Class is how a file in a git directory crosses.
type Class int

// The classes. Git gains files with every release, so it is the harmless ones that are listed.
const (
	// Unknown goes to the stage, and never lands. Hooks are among these.
	Unknown Class = iota
	// Passing is a lock or a file that is being written. It does not cross.
	Passing
	// Derived is what git or another tool makes again by itself. It goes to the stage, and is not missed in the folder.
	Derived
	// Object is verified, and only ever added.
	Object
	// Ref, Index and Config are read, and what they say crosses.
	Ref
	Index
	Config
	// Inert lands as it is, but for what [Disarm] takes out.
	Inert
)

var classes = []struct {
	Class
	pattern func() *regexp.Regexp
}{
	{Passing, whole(`.*\.lock|gc\.pid|packed-refs\.new|(.*/)?\.tmp-[^/]*|objects/(.*/)?(tmp_|incoming-).*|lfs/(tmp|incomplete)/.*|fsmonitor--daemon.*`)},
	{Object, whole(`objects/[0-9a-f]{2}/([0-9a-f]{38}|[0-9a-f]{62})|objects/pack/[^/]+\.pack|lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}`)},
	{Unknown, whole(`objects/info/(http-)?alternates`)},
	{Derived, whole(`objects/.*|lfs/.*|info/refs|gc\.log|sharedindex\.[0-9a-f]+|index\.stash\.\d+|next-index-\d+|opencode`)},
	{Ref, whole(`HEAD|packed-refs|refs/.+`)},
	{Index, whole(`index`)},
	{Config, whole(`config|config\.worktree`)},
	{Inert, whole(`(ORIG|FETCH|MERGE|CHERRY_PICK|REVERT|REBASE|BISECT)_HEAD|AUTO_MERGE|MERGE_(MSG|MODE|RR|AUTOSTASH)|SQUASH_MSG|(COMMIT|TAG|NOTES)_EDITMSG|` +
		`BISECT_(LOG|START|TERMS|NAMES|EXPECTED_REV|ANCESTORS_OK|FIRST_PARENT|RUN)|description|shallow|locked|gitdir|commondir|logs/HEAD|logs/refs/.+|` +
		`info/(exclude|attributes|sparse-checkout)|hooks/[a-z-]+\.sample|rr-cache/[0-9a-f]+/[a-z.0-9]+|(rebase-merge|rebase-apply|sequencer)/[a-z0-9._-]+`)},
}

func whole(pattern string) func() *regexp.Regexp { return lazy.Regexp(`(?s)^(?:` + pattern + `)$`) }

// Place is where a name lies in a repository.
type Place struct {
	// Dir is the repository's common directory, and Name is relative to that.
	Dir, Name string
	// Worktree is "worktrees/NAME" for what belongs to a linked one, or else ".".
	Worktree string
}

// Own is the name relative to the git directory that it belongs to.
func (p Place) Own() string {
	if p.Worktree == p.Name {
		return "."
	}
	return strings.TrimPrefix(p.Name, p.Worktree+"/")
}

// Class is that of a file at the place.
func (p Place) Class() Class {
	own := p.Own()
	for _, c := range classes {
		if !c.pattern().MatchString(own) {
			continue
		}
		shared := c.Class == Object || own == "config" || own == "packed-refs"
		linked := own == "commondir" || own == "gitdir"
		if shared && p.Worktree != "." || linked && p.Worktree == "." {
			break
		}
		return c.Class
	}
	return Unknown
}

// Locate finds a name's repository, if it lies in a ".git" or in one of some other git
// directories. IsRepo tells where the name of a submodule ends.
func Locate(name string, others []string, isRepo func(dir string) bool) (p Place, found bool) {
	if i := slices.IndexFunc(others, func(dir string) bool { return dir == "." || strings.HasPrefix(name+"/", dir+"/") }); i >= 0 {
		p.Dir = others[i]
	} else if at := strings.Index("/"+name+"/", "/.git/"); at >= 0 {
		p.Dir = name[:at+len(".git")]
	} else {
		return p, false
	}
	for {
		if p.Name, p.Worktree = strings.TrimPrefix(name, p.Dir+"/"), "."; name == p.Dir {
			p.Name = "."
		}
		if parts := strings.SplitN(p.Name, "/", 3); len(parts) > 1 && parts[0] == "worktrees" {
			p.Worktree = path.Join(parts[:2]...)
		}
		rest, inModules := strings.CutPrefix(p.Own(), "modules/")
		if !inModules {
			return p, true
		}
		dir, module := tree.Join(tree.Join(p.Dir, p.Worktree), "modules"), ""
		for element := range strings.SplitSeq(rest, "/") {
			if dir += "/" + element; isRepo(dir) {
				module = dir
				break
			}
		}
		if module == "" {
			return p, true
		}
		p.Dir = module
	}
}
