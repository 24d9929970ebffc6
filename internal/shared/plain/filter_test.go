package plain

import (
	"slices"
	"strings"
	"testing"
)

func TestFilter(t *testing.T) {
	const drawing = "\x1b[1;31mred\x1b[m \x1b[?1049h\x1b7\x1b(B£ ü ”\r\n\a"
	for output, want := range map[string]string{
		drawing:                                    drawing,
		"a\x1b]52;c;eA==\ab":                       "ab",
		"a\x1b]1337;File=£:eA==\x1b\\b":            "ab",
		"a\x1bPtmux;\x1b\x1b]52;c;eA==\a\x1b\\b":   "ab",
		"a\x1b_Gt=f;eA==\x1b\\b":                   "ab",
		"a\u009d52;c;eA==\u009cb":                  "ab",
		"a\x1b\x00]52;c;eA==":                      "a]52;c;eA==",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\": "link",
		"a\x1b]0;open\nb":                          "ab",
	} {
		for _, size := range []int{1, len(output)} {
			var got strings.Builder
			w := Filter(&got)
			for chunk := range slices.Chunk([]byte(output), size) {
				if n, err := w.Write(chunk); n != len(chunk) || err != nil {
					t.Fatal(n, err)
				}
			}
			if got.String() != want {
				t.Errorf("%q, %d bytes at a time: got %q", output, size, got.String())
			}
		}
	}
}
