// Package search matches paths against globs, and lines against regular expressions.
//
// Go's regexp engine takes tens of nanoseconds a byte, so it is run only on the
// lines that hold a literal which every match must contain. Those are found by
// looking for the literal's rarest byte, which the processor does in bulk. A pattern
// with no literal has a [shape] in its place.
package search

import (
	"bytes"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
)

// Pattern is a compiled expression. It may be used concurrently.
type Pattern struct {
	re     *regexp.Regexp
	unless *regexp.Regexp // may be nil
	// needles has a member in every match, unless it is empty.
	needles []needle
	shape   *shape // nil if there are needles, or it has none
}

// Compile parses an expression in RE2 syntax. A line that also matches unless,
// if that is not empty, does not count.
func Compile(expr, unless string, caseSensitive bool) (*Pattern, error) {
	flags, prefix := syntax.Perl, ""
	if !caseSensitive {
		flags, prefix = flags|syntax.FoldCase, "(?i)"
	}
	tree, err := syntax.Parse(expr, flags)
	if err != nil {
		return nil, err
	}
	p := &Pattern{needles: required(tree)}
	if p.needles == nil {
		p.shape = shapeOf(tree)
	}
	if p.re, err = regexp.Compile(prefix + expr); err == nil && unless != "" {
		p.unless, err = regexp.Compile(prefix + unless)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Line is a line that matches.
type Line struct {
	// Number counts from 1.
	Number int
	// Start is the offset in the text at which the line begins.
	Start int
	// Column is the offset in the line at which the match begins.
	Column int
}

// Lines yields the matching lines of text, in order.
func (p *Pattern) Lines(text []byte) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		hits := p.cursor(text)
		number, counted := 1, 0
		for from := 0; from < len(text); {
			hit := hits.next(from)
			if hit == len(text) {
				return
			}
			start := from + bytes.LastIndexByte(text[from:hit], '\n') + 1
			line, rest := cut(text[start:])
			from = len(text) - len(rest)
			if !p.re.Match(line) || p.unless != nil && p.unless.Match(line) {
				continue
			}
			number, counted = number+bytes.Count(text[counted:start], []byte{'\n'}), start
			if !yield(Line{Number: number, Start: start, Column: p.re.FindIndex(line)[0]}) {
				return
			}
		}
	}
}

// cut returns the first line of text, without its end, and what follows it.
func cut(text []byte) (line, rest []byte) {
	line, rest, _ = bytes.Cut(text, []byte{'\n'})
	return bytes.TrimSuffix(line, []byte{'\r'}), rest
}

// cursor remembers where each needle next occurs, so that each passes over the
// text once.
type cursor struct {
	text    []byte
	needles []needle
	shape   *shape
	ahead   []int
}

func (p *Pattern) cursor(text []byte) cursor {
	return cursor{text, p.needles, p.shape, slices.Repeat([]int{-1}, len(p.needles))}
}

// next returns the first offset, at or after from, that is worth a closer look,
// or the length of the text.
func (c cursor) next(from int) int {
	if c.shape != nil {
		return from + c.shape.index(c.text[from:])
	}
	if len(c.needles) == 0 {
		return from
	}
	for i, n := range c.needles {
		if c.ahead[i] < from {
			c.ahead[i] = from + n.index(c.text[from:])
		}
	}
	return slices.Min(c.ahead)
}
