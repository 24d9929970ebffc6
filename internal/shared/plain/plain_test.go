package plain

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"héllo\t世界 👩\u200d💻\n":     "héllo\t世界 👩\u200d💻\n",
		"\x1b[31mred\x1b[0m":       "red",
		"a\x1b]52;c;aGk=\ab":       "ab",
		"a\x1b]0;left open\nshown": "a\nshown",
		"safe\rrm\b\x00\u009b":     "saferm",
		"a\u202eb\u2066c":          "abc",
		"a\xffb":                   "a\uFFFDb",
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for in, want := range map[string]string{"a \n\x1b[1mb": "a b", "abcdefgh": "abcd…", "世界世界": "世界…"} {
		if got := Line(in, 5); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestNoSplitLetsASequenceThrough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\x1b", "[", "]", "P", "\\", "2J", "\a", "\r", "\n", "\u009b", "\u009c", "\xc2", "\x9b", "\u202e", "é", "世", "x"}
	for range 5000 {
		var in string
		for range random.IntN(10) {
			in += pieces[random.IntN(len(pieces))]
		}
		cut := random.IntN(len(in) + 1)
		if out := Text(in[:cut]) + Text(in[cut:]); !utf8.ValidString(out) || strings.ContainsAny(out, "\x1b\a\r\u009b\u009c\u202e") {
			t.Fatalf("%q, cut at %d, became %q", in, cut, out)
		}
	}
}
