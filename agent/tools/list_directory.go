package tools

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"iflow/internal/shared/chat"
)

// maxNames is how many entries a listing or a glob shows.
const maxNames = 1000

type listDirectory struct {
	Dir       string    `name:"dir_path,path" default:"." doc:"The directory, absolute or relative to the working directory."`
	Ignore    []string  `name:"ignore" doc:"Globs for names to leave out."`
	Filtering filtering `name:"file_filtering_options" doc:"Which ignore files count."`
}

func (r listDirectory) subject() string { return cmp.Or(r.Dir, ".") }

func (r listDirectory) validate() error {
	_, err := compileFilters(r.Ignore...)
	return err
}

func (r listDirectory) run(_ context.Context, s *Set) (chat.Result, error) {
	unwanted, err := compileFilters(r.Ignore...)
	if err != nil {
		return chat.Result{}, err
	}
	dir, err := s.workspace.Open(r.Dir)
	if err != nil {
		return chat.Result{}, err
	}
	defer dir.Close()
	listing, err := dir.List(s.filter(r.Filtering))
	if err != nil {
		return chat.Result{}, err
	}

	var dirs, files []string
	ignored := len(listing.Ignored)
	for _, e := range listing.Kept {
		switch {
		case matchesAny(unwanted, e.Name()):
			ignored++
		case e.IsDir():
			dirs = append(dirs, e.Name()+"/")
		default:
			files = append(files, describe(e))
		}
	}
	out := firstOf(slices.Concat(dirs, files), maxNames, " Narrow it down with glob.")
	if ignored > 0 {
		out = joinLines(out, fmt.Sprintf("[%d ignored.]", ignored))
	}
	return chat.Result{Text: cmp.Or(out, "[The directory is empty.]")}, nil
}

// describe names an entry that is not a directory, with its size or its kind.
func describe(e fs.DirEntry) string {
	note := "not a regular file"
	switch info, err := e.Info(); {
	case err != nil:
		return e.Name()
	case info.Mode().IsRegular():
		note = count(int(info.Size()), "byte")
	case info.Mode()&fs.ModeSymlink != 0:
		note = "symlink"
	}
	return fmt.Sprintf("%s (%s)", e.Name(), note)
}
