package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"

	"iflow/agent/tools/internal/search"
	"iflow/agent/tools/internal/text"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/ignore"
)

const (
	searchTime = 30 * time.Second
	// sniffBytes is how much of a file is read before giving up on it as binary.
	sniffBytes = 64 << 10
)

type grepSearch struct {
	Pattern       string `name:"pattern" required:"true" doc:"A regular expression in RE2 syntax, matched against each line."`
	Dir           string `name:"dir_path,path" doc:"The directory or file to search. Default: the whole workspace."`
	Include       string `name:"include_pattern,include" doc:"A glob for the files to search, such as *.{c,h} or src/**."`
	Exclude       string `name:"exclude_pattern" doc:"A regular expression for matching lines to leave out."`
	NamesOnly     bool   `name:"names_only" doc:"Return only the names of the files that match."`
	CaseSensitive bool   `name:"case_sensitive" doc:"Tell upper case from lower."`
	Fixed         bool   `name:"fixed_strings" doc:"Take pattern as plain text."`
	NoIgnore      bool   `name:"no_ignore" doc:"Search ignored files too."`
	Context       int    `name:"context" min:"0" max:"200" doc:"Lines to show on both sides of a match."`
	Before        int    `name:"before" min:"0" max:"200" doc:"Lines to show before a match."`
	After         int    `name:"after" min:"0" max:"200" doc:"Lines to show after a match."`
	PerFile       int    `name:"max_matches_per_file" min:"1" doc:"The most matches to return from one file."`
	Total         int    `name:"total_max_matches" default:"100" min:"1" max:"5000" doc:"The most matches to return."`
}

func (r grepSearch) subject() string { return within(r.Pattern, r.Dir) }

func (r grepSearch) validate() error {
	_, err := r.compile()
	return err
}

// grep is a search under way.
type grep struct {
	grepSearch
	pattern   *search.Pattern
	selection selection
	results   search.Results
}

func (r grepSearch) compile() (*grep, error) {
	g := &grep{grepSearch: r, selection: selection{dir: r.Dir}, results: search.Results{Limit: r.Total}}
	if !r.NoIgnore {
		g.selection.filter = allIgnoreFiles
	}
	if r.Fixed {
		r.Pattern = regexp.QuoteMeta(r.Pattern)
	}
	var err error
	if g.pattern, err = search.Compile(r.Pattern, r.Exclude, r.CaseSensitive); err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2; for plain text set fixed_strings)", err)
	}
	if r.Include != "" {
		include, err := search.CompileFilter(r.Include)
		if err != nil {
			return nil, err
		}
		g.selection.include = &include
	}
	return g, nil
}

func (r grepSearch) run(ctx context.Context, s *Set) (chat.Result, error) {
	g, err := r.compile()
	if err != nil {
		return chat.Result{}, err
	}
	limited, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	var missed omissions
	err = g.search(limited, s, &missed)

	out, more := g.results.Text()
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		err = fmt.Errorf("the search was stopped after %v and is incomplete; narrow it with dir_path or include_pattern", searchTime)
	case more:
		out += fmt.Sprintf("[There are more than %d. Narrow the search, or raise total_max_matches.]", r.Total)
	case out == "" && err == nil:
		out = "No matches."
	}
	return chat.Result{Text: joinLines(out, missed.String())}, err
}

func (g *grep) search(ctx context.Context, s *Set, missed *omissions) error {
	top, err := s.workspace.Open(g.Dir)
	if err != nil {
		return err
	}
	defer top.Close()
	if top.IsDir() {
		return s.walk(ctx, g.selection, missed, g.visit)
	}
	data, err := top.Read(s.filter(g.selection.filter))
	if err == nil && !g.scan(top.Name, data) {
		missed.add(fmt.Errorf("%s: binary data", top.Name))
	}
	return err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (g *grep) visit(name string, e ignore.Entry) error {
	if !e.Type().IsRegular() || !g.results.Wants(name) {
		return nil
	}
	f, size, err := e.Open()
	if err != nil {
		return err
	}
	defer f.Close()

	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	start := min(size, sniffBytes)
	if _, err := buf.ReadFrom(io.LimitReader(f, start)); err != nil || text.Binary(buf.Bytes()) {
		return err
	}
	if size > workspace.MaxFileBytes {
		return workspace.ErrTooLarge
	}
	buf.Grow(int(size-start) + bytes.MinRead)
	if _, err := buf.ReadFrom(io.LimitReader(f, size-start)); err != nil {
		return err
	}
	g.scan(name, buf.Bytes())
	return nil
}

// scan adds a file's matches to the results. It reports false for binary data.
func (g *grep) scan(name string, data []byte) bool {
	data, ok := text.Decode(data)
	if !ok {
		return false
	}
	limit := min(cmp.Or(g.PerFile, g.Total+1), g.Total+1) // one more shows that there are more
	var lines []search.Line
	for line := range g.pattern.Lines(data) {
		if g.NamesOnly {
			g.results.Add(search.Hit{Name: name, Matches: []string{name + "\n"}})
			return true
		}
		if lines = append(lines, line); len(lines) == limit {
			break
		}
	}
	around := search.Context{Before: cmp.Or(g.Before, g.Context), After: cmp.Or(g.After, g.Context)}
	g.results.Add(search.Hit{Name: name, Matches: search.Format(name, data, lines, around)})
	return true
}
