package search

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func jumble(r *rand.Rand, most int, parts ...string) string {
	var out strings.Builder
	for range 1 + r.IntN(most) {
		out.WriteString(parts[r.IntN(len(parts))])
	}
	return out.String()
}

// The needles are only a short cut: the outcome must be that of trying each line.
func TestLinesAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		expr := jumble(r, 5, "a", "k", "S", "ab", "é", "ſ", "σ", "\u212A", "\uFFFD", ".", "|", "*", "+", "?", "{2}", "{0,2}",
			"(a|sk)", "(?-i:K)", "(?i:ab)", "[ak]", "[Aa]", "[^a]", "[ak]", "[é-ſ]", `\w`, `\W`, "^", "$", `\b`, `\n`, `\s`)
		text := jumble(r, 30, "a", "A", "b", "k", "K", "\u212A", "s", "S", "ſ", "é", "É", "Σ", "ς", "\xff", "\x80", " ", "\n", "\r\n")
		prefix := []string{"", "(?i)"}[r.IntN(2)]
		re, err := regexp.Compile(prefix + expr)
		p, ourErr := Compile(expr, "", prefix == "")
		if err != nil || ourErr != nil {
			continue
		}
		var want []Line
		start := 0
		for i, line := range slices.Collect(strings.Lines(text)) {
			if at := re.FindStringIndex(strings.TrimRight(line, "\r\n")); at != nil {
				want = append(want, Line{Number: i + 1, Start: start, Column: at[0]})
			}
			start += len(line)
		}
		if got := slices.Collect(p.Lines([]byte(text))); !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %v, want %v", prefix+expr, text, got, want)
		}
	}
}

func TestResultsDoNotDependOnOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		results := Results{Limit: 5}
		for _, i := range r.Perm(10) {
			if name := fmt.Sprint(i); results.Wants(name) {
				results.Add(Hit{name, []string{name + "a", name + "b"}})
			}
		}
		if text, more := results.Text(); text != "0a0b1a1b2a" || !more {
			t.Fatalf("got %q, %t", text, more)
		}
	}
}

func TestPruningLosesNoMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		pattern := jumble(r, 4, "a/", "B/", "*/", "**/", "{a,b/a}/", "[ab]/", `\[a]/`) + "*"
		name := jumble(r, 3, "a/", "b/", "[a]/") + "x"
		g, err := CompileGlob(pattern, false)
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range name {
			if c == '/' && g.Match(name) && !g.MayMatchBelow(name[:i]) {
				t.Fatalf("%s matches %s, but %s is pruned", pattern, name, name[:i])
			}
		}
	}
}
