package render

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/lazy"
)

// maxMarkedBytes bounds a line whose words are compared.
const maxMarkedBytes = 1000

// cells is a part of a line, in columns from its start.
type cells struct{ start, end int }

var wordPattern = lazy.Regexp(`[\p{Latin}\p{Cyrillic}\p{Greek}\pN\pM_]+|\s+|.`)

// changedWords returns the parts in which two lines differ. It returns none if
// they have too little in common for that to help.
func changedWords(before, after string) (removed, added []cells) {
	if max(len(before), len(after)) > maxMarkedBytes {
		return nil, nil
	}
	old, now := wordPattern().FindAllString(before, -1), wordPattern().FindAllString(after, -1)
	place := func(words []string, start, end int) cells {
		return cells{ansi.StringWidth(strings.Join(words[:start], "")), ansi.StringWidth(strings.Join(words[:end], ""))}
	}
	changed := 0
	for _, d := range lcs.DiffLines(old, now) {
		gone, come := place(old, d.Start, d.End), place(now, d.ReplStart, d.ReplEnd)
		removed, added, changed = append(removed, gone), append(added, come), changed+gone.end-gone.start
	}
	if kept := ansi.StringWidth(strings.TrimSpace(before)) - changed; kept*2 < changed {
		return nil, nil
	}
	return removed, added
}

// markWords finds the changed words of a diff's lines. It pairs each removed line with the
// added one at the same place in the run that follows.
func markWords(lines []string) map[int][]cells {
	marks := map[int][]cells{}
	run := func(from int, sign string) (end int) {
		for end = from; end < len(lines) && strings.HasPrefix(lines[end], sign); {
			end++
		}
		return end
	}
	for at := 0; at < len(lines); {
		middle := run(at, "-")
		end := run(middle, "+")
		for i := range min(middle-at, end-middle) {
			marks[at+i], marks[middle+i] = changedWords(lines[at+i][1:], lines[middle+i][1:])
		}
		at = max(end, at+1)
	}
	return marks
}
