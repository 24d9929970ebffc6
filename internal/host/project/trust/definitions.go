package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// The bounds on the search for skills and sub-agents in one folder.
const (
	maxDefinitionDepth = 4
	maxDefinitions     = 2000
)

// Definitions returns the files of the skills and sub-agents in some folders within dir.
// Like [Read], it follows no link out of dir.
func Definitions(dir string, folders ...string) Files {
	files := Files{}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return files
	}
	defer root.Close()
	size := 0
	for _, folder := range folders {
		FindDefinitions(root.FS(), folder, func(name string, err error) {
			switch {
			case err != nil:
				files[name] = File{Err: err}
			case size > maxTreeBytes:
				files[name] = File{Err: fmt.Errorf("only %d MiB of skills and sub-agents are read", maxTreeBytes>>20)}
			default:
				files.read(dir, name)
				size += len(files[name].Data)
			}
		})
	}
	return files
}

// IsSkill tells a skill's file from a sub-agent's.
func IsSkill(name string) bool { return path.Base(name) == "SKILL.md" }

// FindDefinitions reports the files of the skills and sub-agents in a folder, and the folders
// that cannot be searched. It follows symlinks, by which installers share a skill between programs.
func FindDefinitions(fsys fs.FS, folder string, found func(name string, err error)) {
	for _, kind := range []string{"skills", "agents"} {
		s := search{fsys: fsys, skills: kind == "skills", found: found}
		top := path.Join(folder, kind)
		if s.walk(top, 1); s.entries > maxDefinitions {
			found(top, fmt.Errorf("only its first %d entries are searched", maxDefinitions))
		}
	}
}

type search struct {
	fsys    fs.FS
	skills  bool
	found   func(string, error)
	entries int
	tooDeep bool
}

func (s *search) walk(dir string, depth int) {
	// Opening a FIFO would block.
	info, err := fs.Stat(s.fsys, dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		return
	}
	if _, err := fs.Lstat(s.fsys, dir+"/SKILL.md"); err == nil && s.skills {
		s.found(dir+"/SKILL.md", nil)
		return
	}
	var entries []fs.DirEntry
	if err == nil {
		entries, err = fs.ReadDir(s.fsys, dir)
	}
	if err != nil {
		s.found(dir, err)
	}
	for _, e := range entries {
		if s.entries++; s.entries > maxDefinitions {
			return
		}
		switch name := e.Name(); {
		case name[0] == '.' || name[0] == '_' || name == "node_modules" || strings.EqualFold(name, "README.md"):
		case s.skills && strings.EqualFold(name, "SKILL.md"):
			s.found(dir+"/"+name, errors.New("a skill's file must be called SKILL.md, in that case"))
		case !s.skills && strings.EqualFold(path.Ext(name), ".md") && !IsSkill(name):
			s.found(dir+"/"+name, nil)
		case !e.IsDir() && e.Type() != fs.ModeSymlink:
		case depth <= maxDefinitionDepth:
			s.walk(dir+"/"+name, depth+1)
		case !s.tooDeep: // once is enough, since a loop of symlinks gets here by many ways
			s.tooDeep = true
			s.found(dir+"/"+name, fmt.Errorf("it is more than %d folders deep, so it and others as deep are not searched", maxDefinitionDepth))
		}
	}
}
