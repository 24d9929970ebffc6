package search

import (
	"bytes"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// needle is a literal, in any mix of cases, that has one given byte at one
// given offset.
type needle struct {
	literal []byte
	anchor  byte
	offset  int
}

// index returns where the needle first occurs in text, or the length of text.
func (n needle) index(text []byte) int {
	for start := 0; start+len(n.literal) <= len(text); start++ {
		i := bytes.IndexByte(text[start+n.offset:], n.anchor)
		if start += i; i < 0 || start+len(n.literal) > len(text) {
			break
		}
		if found := text[start : start+len(n.literal)]; mayFold(found[0], n.literal[0]) && bytes.EqualFold(found, n.literal) {
			return start
		}
	}
	return len(text)
}

// mayFold cheaply rules out most bytes that cannot begin the same character in another case.
func mayFold(a, b byte) bool { return (a^b)&^('a'^'A') == 0 || a|b >= utf8.RuneSelf }

// required returns needles of which every match of re holds at least one, or
// nil if it knows of none.
func required(re *syntax.Regexp) []needle {
	switch re.Op {
	case syntax.OpLiteral:
		return literalNeedles(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return required(re.Sub[0])
		}
	case syntax.OpConcat:
		var best []needle
		for _, sub := range re.Sub {
			if needles := required(sub); selectivity(needles) > selectivity(best) {
				best = needles
			}
		}
		return best
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range re.Sub {
			needles := required(sub)
			if needles == nil {
				return nil
			}
			all = append(all, needles...)
		}
		return all
	}
	return nil
}

// selectivity ranks sets of needles: the fewer lines they let through, the higher.
func selectivity(needles []needle) float64 {
	if needles == nil {
		return math.Inf(-1)
	}
	var frequency float64
	for _, n := range needles {
		if utf8.RuneCount(n.literal) > 1 || n.anchor < utf8.RuneSelf { // a lone ſ is rare, though short
			frequency += math.Pow(10, -float64(len(n.literal)))
		}
	}
	return -frequency
}

func literalNeedles(runes []rune, fold bool) []needle {
	if slices.Contains(runes, utf8.RuneError) {
		return nil // it stands for any invalid byte
	}
	literal := string(runes)
	rarest := slices.MinFunc(runes, func(a, b rune) int { return commonness(a) - commonness(b) })
	offset := strings.IndexRune(literal, rarest) + utf8.RuneLen(rarest) - 1

	var needles []needle
	for _, r := range slices.Compact(slices.Sorted(slices.Values(runes))) {
		for _, c := range cases(r, fold) {
			encoded := []byte(string(c))
			last := len(encoded) - 1
			switch {
			case len(encoded) != utf8.RuneLen(r):
				// Such as the Kelvin sign for k. It would shift the rest of the
				// literal, so it is a needle by itself.
				needles = append(needles, needle{encoded, encoded[last], last})
			case r == rarest:
				needles = append(needles, needle{[]byte(literal), encoded[last], offset})
			}
		}
	}
	return needles
}

// cases returns the runes that r matches.
func cases(r rune, fold bool) []rune {
	all := []rune{r}
	for c := unicode.SimpleFold(r); fold && c != r; c = unicode.SimpleFold(c) {
		all = append(all, c)
	}
	return all
}

// commonness ranks a rune by how often source code has it.
func commonness(r rune) int {
	const rareToCommon = "jqz[]*-:k{}wyv/\"=_bxh;g.,()mfpudlc0\tsoianrte "
	return strings.IndexRune(rareToCommon, unicode.ToLower(r))
}
