package text

import (
	"slices"
	"strings"
	"unicode"
)

// Nearest returns the run of lines that most resembles old, and the number of
// the first. It returns no lines if nothing comes close. At most the first
// limit lines of old are compared.
func (f File) Nearest(old string, limit int) (first int, lines []string) {
	lines = Lines(f.Text())
	sought := Lines(old)
	sought = sought[:min(len(sought), limit)]

	// Each line of the file votes, by the words that it shares with a sought
	// line, for the start that would put the two side by side.
	holders := map[string][]int{}
	sizes := make([]int, len(sought))
	for j, line := range sought {
		for _, word := range words(line) {
			holders[word] = append(holders[word], j)
			sizes[j]++
		}
	}
	votes := make([]float64, len(lines))
	for i, line := range lines {
		own := words(line)
		for _, word := range own {
			for _, j := range holders[word] {
				votes[max(i-j, 0)] += 1 / float64(max(len(own), sizes[j]))
			}
		}
	}
	if len(votes) == 0 || slices.Max(votes) < minResemblance {
		return 0, nil
	}
	best := slices.Index(votes, slices.Max(votes))
	return best + 1, lines[best:min(best+len(sought), len(lines))]
}

// minResemblance is half the words of one line.
const minResemblance = 0.5

// words returns the distinct words of a line.
func words(line string) []string {
	list := strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.Sort(list)
	return slices.Compact(list)
}
