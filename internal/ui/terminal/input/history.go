package input

import (
	"slices"
	"strings"
)

// History is the lines that were entered, oldest first, and a place among them.
type History struct {
	lines []string
	back  int    // how far from the end; zero is the draft
	draft string // what was being typed before going back
}

// Preload puts the lines of earlier runs before those of this one.
func (h *History) Preload(lines []string) { h.lines = slices.Concat(lines, h.lines) }

// Add records a line, and returns to the end.
func (h *History) Add(line string) {
	if h.back = 0; len(h.lines) == 0 || h.lines[len(h.lines)-1] != line {
		h.lines = append(h.lines, line)
	}
}

// Move shows the line that is some steps older, or with negative steps, newer.
func (h *History) Move(b *Buffer, steps int) {
	to := h.back + steps
	if to < 0 || to > len(h.lines) {
		return
	}
	if h.back == 0 {
		h.draft = b.Text()
	}
	if h.back = to; to == 0 {
		b.Set(h.draft)
	} else {
		b.Set(h.lines[len(h.lines)-to])
	}
}

// Search returns the distinct lines that contain query in any case, newest first.
func (h *History) Search(query string) (found []string) {
	const enough = 50
	query = strings.ToLower(query)
	for _, line := range slices.Backward(h.lines) {
		if len(found) < enough && strings.Contains(strings.ToLower(line), query) && !slices.Contains(found, line) {
			found = append(found, line)
		}
	}
	return found
}
