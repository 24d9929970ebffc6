package search

import (
	"math"
	"regexp/syntax"
	"unicode/utf8"
)

// maxShape is the bits in a word.
const maxShape = 64

// shape is a row of characters, each from a set, that every match of a pattern holds. It
// stands in for a literal where there is none, as in [A-Z]{2}\d+. A bit for each place in the
// row says whether the text so far can reach it, so that a byte costs one shift.
type shape struct {
	// advance has the places that a byte can fill. Stay is all ones for one that may only continue a character.
	advance, stay [256]uint64
	end           uint64
}

// index returns an offset in the first line that has the shape, or the length of text.
func (s *shape) index(text []byte) int {
	var reached uint64
	for i, b := range text {
		if reached = (reached<<1|1)&s.advance[b] | reached&s.stay[b]; reached&s.end != 0 {
			return i
		}
	}
	return len(text)
}

// set is ranges of runes, as pairs.
type set []rune

func (s set) has(r rune) bool {
	for i := 0; i < len(s); i += 2 {
		if s[i] <= r && r <= s[i+1] {
			return true
		}
	}
	return false
}

// rarity is how much a place tells: the higher, the fewer characters it takes.
func (s set) rarity() float64 {
	taken := 1.0
	for r := range rune(utf8.RuneSelf) {
		if s.has(r) {
			taken++
		}
	}
	return math.Log((1 + utf8.RuneSelf) / taken)
}

// shapeOf returns the most telling shape of a pattern, or nil if it has none.
func shapeOf(re *syntax.Regexp) *shape {
	var r rows
	r.read(re.Simplify())
	if r.cut(); r.best == nil {
		return nil
	}
	s := &shape{end: 1 << (len(r.best) - 1)}
	for place, chars := range r.best {
		for b := range rune(len(s.advance)) {
			// A byte that is not ASCII may be any such character, if only an invalid one.
			if b < utf8.RuneSelf && b != '\n' && chars.has(b) || b >= utf8.RuneSelf && len(chars) > 0 && chars[len(chars)-1] >= utf8.RuneSelf {
				s.advance[b] |= 1 << place
			}
		}
	}
	for b := range s.stay {
		if !utf8.RuneStart(byte(b)) {
			s.stay[b] = math.MaxUint64
		}
	}
	return s
}

// rows gathers the characters that follow each other in every match.
type rows struct {
	row, best []set
	rarity    float64 // of the best
}

func (r *rows) add(chars set) {
	if r.row = append(r.row, chars); len(r.row) == maxShape {
		r.cut()
	}
}

// cut ends the row, since what comes next is not known.
func (r *rows) cut() {
	var rarity float64
	for _, chars := range r.row {
		rarity += chars.rarity()
	}
	if rarity > r.rarity {
		r.best, r.rarity = r.row, rarity
	}
	r.row = nil
}

func (r *rows) read(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpCharClass:
		r.add(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		r.add(set{0, utf8.MaxRune})
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			r.read(sub)
		}
	case syntax.OpPlus: // its first time ends one row, and its last begins the next
		r.read(re.Sub[0])
		if r.cut(); re.Sub[0].Op == syntax.OpCharClass {
			r.read(re.Sub[0])
		}
	case syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary, syntax.OpEmptyMatch:
	default:
		r.cut()
	}
}
