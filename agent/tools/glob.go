package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/ignore"
)

// recently is how long ago a file may have changed and still be listed first.
const recently = 24 * time.Hour

type glob struct {
	Pattern       string `name:"pattern" required:"true" doc:"A glob, such as src/**/*.{ts,tsx}."`
	Dir           string `name:"dir_path,path" doc:"The directory that the pattern starts from. Default: the whole workspace."`
	CaseSensitive bool   `name:"case_sensitive" doc:"Tell upper case from lower."`
	filtering
}

func (r glob) subject() string { return within(r.Pattern, r.Dir) }

// within writes the subject of a search.
func within(pattern, dir string) string {
	if dir == "" {
		return pattern
	}
	return pattern + " in " + dir
}

func (r glob) selection() (selection, error) {
	return selectGlob(r.Dir, r.Pattern, r.CaseSensitive, r.filtering)
}

func (r glob) validate() error {
	_, err := r.selection()
	return err
}

func (r glob) run(ctx context.Context, s *Set) (chat.Result, error) {
	sel, err := r.selection()
	if err != nil {
		return chat.Result{}, err
	}
	var missed omissions
	files, err := s.find(ctx, sel, &missed)
	if err != nil {
		return chat.Result{}, err
	}
	out := firstOf(recentFirst(files), maxNames, " Use a narrower pattern.")
	if len(files) == 0 {
		out = "No file matches."
		if !strings.Contains(r.Pattern, "**") {
			out += " To look in subdirectories, begin the pattern with **/."
		}
	}
	return chat.Result{Text: joinLines(out, missed.String())}, nil
}

type foundFile struct {
	name    string
	changed time.Time
}

// find returns the selected files, sorted by name.
func (s *Set) find(ctx context.Context, sel selection, missed *omissions) ([]foundFile, error) {
	var mu sync.Mutex
	var files []foundFile
	err := s.walk(ctx, sel, missed, func(name string, e ignore.Entry) error {
		info, err := e.Info()
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		files = append(files, foundFile{name, info.ModTime()})
		return nil
	})
	slices.SortFunc(files, func(a, b foundFile) int { return cmp.Compare(a.name, b.name) })
	return files, err
}

// recentFirst returns the names of files: those changed recently, newest
// first, and then the others in the order given.
func recentFirst(files []foundFile) []string {
	horizon := time.Now().Add(-recently).UnixNano()
	age := func(f foundFile) int64 { return -max(f.changed.UnixNano(), horizon) }
	slices.SortStableFunc(files, func(a, b foundFile) int { return cmp.Compare(age(a), age(b)) })
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.name
	}
	return names
}
