// Package patch reads the format in which GPT models write their edits:
//
//	*** Begin Patch
//	*** Update File: greet.py
//	@@ def greet():
//	-    print("hi")
//	+    print("hello")
//	*** End Patch
//
// It touches no file. The tool that applies a patch and the policy that judges it
// both go through [Parse], so they cannot disagree on which files it names.
package patch

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/shared/lazy"
)

// Grammar describes the format in Lark, for servers that can hold a model to one.
//
//go:embed patch.lark
var Grammar string

// MaxFiles is how many files one patch may have.
const MaxFiles = 200

const (
	begin     = "*** Begin Patch"
	end       = "*** End Patch"
	moveTo    = "*** Move to:"
	endOfFile = "*** End of File"
)

// Op is what a patch does to a file. Its value begins the file's first line.
type Op string

// The operations.
const (
	Add    Op = "*** Add File:"
	Delete Op = "*** Delete File:"
	Update Op = "*** Update File:"
)

// File is one file's part of a patch.
type File struct {
	Op   Op
	Path string
	// MoveTo, if set, is the path that an updated file is to have.
	MoveTo string
	// Chunks are in the order of the file. One that is added has at most one.
	Chunks []Chunk
	// Source is this part as it was written.
	Source string
}

// Chunk is a run of lines and what is to replace it.
type Chunk struct {
	// Anchors are lines that come before the run, outermost first.
	Anchors []string
	// Lines each begin with a space if kept, - if removed or + if added. They have no ends.
	Lines []string
	// AtEnd says that the run is the last of the file.
	AtEnd bool
}

// Old returns the lines that the chunk expects, without their marks.
func (c Chunk) Old() []string { return c.without('+') }

// New returns the lines that the chunk leaves, without their marks.
func (c Chunk) New() []string { return c.without('-') }

func (c Chunk) without(mark byte) (lines []string) {
	for _, line := range c.Lines {
		if line[0] != mark {
			lines = append(lines, line[1:])
		}
	}
	return lines
}

// Old returns the text that all the chunks expect.
func (f File) Old() string { return f.join(Chunk.Old) }

// New returns the text that all the chunks leave: the whole of a file that is added.
func (f File) New() string { return f.join(Chunk.New) }

func (f File) join(side func(Chunk) []string) string {
	var text strings.Builder
	for _, c := range f.Chunks {
		for _, line := range side(c) {
			text.WriteString(line + "\n")
		}
	}
	return text.String()
}

// Paths returns every path that files name, once each and in order.
func Paths(files []File) (paths []string) {
	for _, f := range files {
		for _, path := range []string{f.Path, f.MoveTo} {
			if path != "" && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Parse reads a patch. It forgives a code fence or here-document around it, CRLF,
// and an empty line that lacks its mark. Its errors are for the model.
func Parse(text string) (files []File, err error) {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"), "\n")
	first, last := 0, len(lines)-1
	if last > 1 && (strings.HasPrefix(lines[0], "```") || strings.Contains(lines[0], "<<")) {
		first, last = 1, last-1
	}
	switch {
	case strings.TrimSpace(lines[first]) != begin:
		return nil, fmt.Errorf("the first line must be %q, not %.80q", begin, lines[first])
	case strings.TrimSpace(lines[last]) != end:
		return nil, fmt.Errorf("the last line must be %q, not %.80q", end, lines[last])
	}
	for p := (parser{lines[:last], first + 1}); p.more(); {
		if strings.TrimSpace(p.line()) == "" {
			p.at++
			continue
		}
		f, err := p.file()
		if err != nil {
			return nil, err
		}
		if files = append(files, f); len(files) > MaxFiles {
			return nil, fmt.Errorf("a patch may have %d files; split it", MaxFiles)
		}
	}
	if files == nil {
		return nil, errors.New("the patch names no file")
	}
	return files, nil
}

type parser struct {
	lines []string
	at    int
}

func (p *parser) more() bool   { return p.at < len(p.lines) }
func (p *parser) line() string { return p.lines[p.at] }

func (p *parser) unexpected(want string) error {
	return fmt.Errorf("line %d is %.80q, but %s", p.at+1, p.line(), want)
}

// path takes the next line if it is marker and a path.
func (p *parser) path(marker string) string {
	if !p.more() || !strings.HasPrefix(p.line(), marker) {
		return ""
	}
	path := strings.TrimSpace(p.line()[len(marker):])
	if path != "" {
		p.at++
	}
	return path
}

func (p *parser) file() (f File, err error) {
	start := p.at
	for _, f.Op = range []Op{Add, Delete, Update} {
		if f.Path = p.path(string(f.Op)); f.Path != "" {
			break
		}
	}
	switch {
	case f.Path == "":
		return f, p.unexpected(fmt.Sprintf("a file begins with %q, %q or %q and its path", Add, Delete, Update))
	case f.Op == Add:
		f.Chunks, err = p.content()
	case f.Op == Update:
		f.MoveTo = p.path(moveTo)
		if f.Chunks, err = p.chunks(); err == nil && f.MoveTo == "" && !slices.ContainsFunc(f.Chunks, Chunk.changes) {
			err = fmt.Errorf("the update of %.200s changes nothing; mark removed lines with - and added ones with +", f.Path)
		}
	}
	f.Source = strings.Join(p.lines[start:p.at], "\n")
	return f, err
}

func (c Chunk) changes() bool {
	return slices.ContainsFunc(c.Lines, func(line string) bool { return line[0] != ' ' })
}

// bodyEnd returns where the lines before the next marker end, less empty ones.
func (p *parser) bodyEnd() int {
	stop := p.at
	for i := p.at; i < len(p.lines) && !strings.HasPrefix(p.lines[i], "*** "); i++ {
		if p.lines[i] != "" {
			stop = i + 1
		}
	}
	return stop
}

func (p *parser) content() ([]Chunk, error) {
	var c Chunk
	for stop := p.bodyEnd(); p.at < stop; p.at++ {
		if p.line() != "" && p.line()[0] != '+' {
			return nil, p.unexpected("each line of a new file begins with +")
		}
		c.Lines = append(c.Lines, "+"+strings.TrimPrefix(p.line(), "+"))
	}
	p.endOfFile()
	return []Chunk{c}, nil
}

func (p *parser) chunks() (chunks []Chunk, err error) {
	var c Chunk
	for stop := p.bodyEnd(); p.at < stop; p.at++ {
		switch line := p.line(); {
		case strings.HasPrefix(line, "@@"):
			if c.Lines != nil {
				chunks, c = append(chunks, c), Chunk{}
			}
			if anchor := anchorOf(line); anchor != "" {
				c.Anchors = append(c.Anchors, anchor)
			}
		case line == "":
			if c.Lines != nil {
				c.Lines = append(c.Lines, " ")
			}
		case line[0] == ' ', line[0] == '-', line[0] == '+':
			c.Lines = append(c.Lines, line)
		case line != `\ No newline at end of file`:
			return nil, p.unexpected("each line of an update begins with a space (kept), - (removed), + (added) or @@")
		}
	}
	if c.AtEnd = p.endOfFile(); c.Lines != nil {
		chunks = append(chunks, c)
	}
	return chunks, nil
}

// endOfFile takes that marker if it is the next line that is not empty.
func (p *parser) endOfFile() bool {
	for p.more() && p.line() == "" {
		p.at++
	}
	found := p.more() && strings.TrimSpace(p.line()) == endOfFile
	if found {
		p.at++
	}
	return found
}

// anchorOf returns the text of an @@ line, less the numbers of a unified diff.
func anchorOf(line string) string {
	if numbers := lineNumbers().FindString(line); numbers != "" {
		line = "@@" + line[len(numbers):]
	}
	anchor := strings.TrimSuffix(strings.TrimPrefix(line[len("@@"):], " "), " @@")
	if strings.Trim(anchor, " \t@") == "" {
		return ""
	}
	return anchor
}

var lineNumbers = lazy.Regexp(`^@@ -[\d,]+ \+[\d,]+ @@`)
