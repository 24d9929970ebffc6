package shell

import (
	"strings"
	"testing"
)

func TestOutputIsBounded(t *testing.T) {
	for _, chunk := range []int{1, 7, 1000} {
		out := Output{Head: 5, Tail: 6}
		for rest := "headé" + strings.Repeat("-", 5000) + "é tail"; rest != ""; rest = rest[min(chunk, len(rest)):] {
			_, _ = out.Write([]byte(rest[:min(chunk, len(rest))]))
			if held := cap(out.head) + cap(out.tail); held > 64 {
				t.Fatalf("holds %d bytes", held)
			}
		}
		if got := out.String(); !strings.HasPrefix(got, "head\n[5002 bytes omitted") || !strings.HasSuffix(got, "]\n tail") {
			t.Errorf("in chunks of %d: %q", chunk, got)
		}
	}
}

func TestOutputIsPlainText(t *testing.T) {
	out := Output{Tail: 100}
	_, _ = out.Write([]byte("\x1b[31mred\x1b[0m\r\n1%\r2%\n\x00\xff\tx\x1b]0;never ends\nnext\n"))
	if got, want := out.String(), "red\n1%\n2%\n\uFFFD\tx\nnext\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
