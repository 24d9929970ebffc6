package input

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Layout wraps the text at spaces, and returns at most height rows around the
// cursor, with the cursor's place in them.
func (b *Buffer) Layout(width, height int) (rows []string, x, y int) {
	for start := 0; ; {
		end, next := b.row(start, max(width-1, 2))
		if start <= b.at {
			x, y = ansi.StringWidth(expandTabs(b.text[start:min(b.at, end)])), len(rows)
		}
		if rows = append(rows, expandTabs(b.text[start:end])); end == len(b.text) || next > b.at && len(rows) >= height {
			break
		}
		start = next
	}
	first := max(0, y-height+1)
	return rows[first:], x, y - first
}

// row returns where the row that begins at start ends, and where the next begins.
func (b *Buffer) row(start, width int) (end, next int) {
	used, afterSpace := 0, 0
	for end = start; end < len(b.text); {
		cluster, cells := ansi.FirstGraphemeCluster(b.text[end:], ansi.GraphemeWidth)
		if cluster == "\n" {
			return end, end + 1
		}
		if cluster == "\t" {
			cells = len(tab)
		}
		if used += cells; used > width && end > start {
			if afterSpace > 0 {
				end = afterSpace
			}
			break
		}
		if end += len(cluster); cluster == " " {
			afterSpace = end
		}
	}
	return end, end
}

const tab = "    "

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", tab) }
