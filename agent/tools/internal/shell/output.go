package shell

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Output keeps the first Head and the last Tail bytes that are written to it.
// Its methods may be called concurrently.
type Output struct {
	Head, Tail int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

// Write never fails.
func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(p))
	n := min(len(p), o.Head-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[max(n, len(p)-o.Tail):]...)
	if len(o.tail) > 2*o.Tail { // letting it double first keeps the copying linear
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.Tail:]...)
	}
	return len(p), nil
}

// String returns what has been kept as valid UTF-8 without terminal controls,
// with a note in place of what has not.
func (o *Output) String() string {
	o.mu.Lock()
	head, tail := string(o.head), string(o.tail[max(0, len(o.tail)-o.Tail):])
	omitted := o.total - int64(len(head)+len(tail))
	o.mu.Unlock()

	if omitted == 0 {
		return printable(head + tail)
	}
	// The cuts may have split a character.
	broken := func(r rune) bool { return r == utf8.RuneError }
	head, tail = printable(strings.TrimRightFunc(head, broken)), printable(strings.TrimLeftFunc(tail, broken))
	if head != "" {
		head += "\n"
	}
	return fmt.Sprintf("%s[%d bytes omitted; to see them, redirect the output to a file and search that]\n%s", head, omitted, tail)
}

func printable(s string) string {
	var out strings.Builder
	// Line by line, so that an unterminated escape swallows no more than one.
	for line := range strings.SplitSeq(strings.ToValidUTF8(s, "\uFFFD"), "\n") {
		line = strings.Trim(ansi.Strip(line), "\r")
		out.WriteString(strings.Map(visible, line))
		out.WriteByte('\n')
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func visible(r rune) rune {
	switch {
	case r == '\r':
		return '\n'
	case r != '\t' && unicode.IsControl(r):
		return -1
	}
	return r
}
