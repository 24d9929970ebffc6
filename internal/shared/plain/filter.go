package plain

import (
	"io"
	"strings"
)

// Filter returns a writer for an untrusted program's output to a terminal. The
// program can draw, but the sequences that carry a string are dropped: with those it
// could set or read the clipboard, send files, or speak past tmux.
func Filter(terminal io.Writer) io.Writer { return &filter{terminal: terminal} }

type filter struct {
	terminal io.Writer
	// held is a byte that may begin a sequence. It is written only with the next, so
	// that no sequence can be put together from two writes or two streams.
	held     byte
	inString bool
}

func (f *filter) Write(data []byte) (int, error) {
	const escape, c1 = 0x1b, 0xc2 // in UTF-8, the 8-bit controls begin with the second
	var out []byte
	for _, b := range data {
		held := f.held
		f.held = 0
		switch {
		case b == escape || b == c1:
			f.held = b
		case held == escape:
			f.inString = strings.IndexByte("]PX^_k", b) >= 0
			if !f.inString && ' ' <= b && b <= '~' && b != '\\' {
				out = append(out, held, b)
			}
		case held == c1 && 0x80 <= b && b < 0xa0:
			f.inString = strings.IndexByte("\x9d\x90\x98\x9e\x9f", b) >= 0
		case f.inString:
			f.inString = b != '\a' && b != '\n' // one that is left open costs only its line
		case held == c1:
			out = append(out, held, b)
		default:
			out = append(out, b)
		}
	}
	_, err := f.terminal.Write(out)
	return len(data), err
}
