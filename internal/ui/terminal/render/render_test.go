package render

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"iflow/internal/shared/plain"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may name another
	m.Run()
}

func theme() *Theme {
	t, _ := NewTheme("", true)
	return t
}

func text(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func TestWrap(t *testing.T) {
	for _, tt := range []struct{ in, want string }{
		{"pass --allow-host now", "pass\n--allow-host\nnow"},
		{"  one two three\n\nfour", "  one two\nthree\n\nfour"},
		{"a 0123456789abcdef b", "a\n0123456789ab\ncdef b"},
		{"see 中位数取平均值", "see 中位数取\n平均值"},
		{"一二三四五六。七", "一二三四五\n六。七"},
	} {
		if got := text(wrap(tt.in, 12)); got != tt.want {
			t.Errorf("%q: got %q, want %q", tt.in, got, tt.want)
		}
	}
	if lines := wrap(theme().Bold.Render("one two"), 4); !strings.HasPrefix(lines[1], "\x1b[1m") {
		t.Errorf("the second line has lost its style: %q", lines)
	}
}

func TestMarkdown(t *testing.T) {
	const source = "# Title\n\nSee [this](http://a.test) and `x`.\n\n3. one\n   - two\n4. three\n\n> quoted\n\n```go\nif x {\n\ty()\n}\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n<b>raw</b>"
	const want = `Title

See this (http://a.test) and x.

3. one
   - two
4. three

│ quoted

  if x {
      y()
  }

╭───┬───╮
│ a │ b │
├───┼───┤
│ 1 │ 2 │
╰───┴───╯

<b>raw</b>`
	if got := text(Markdown(theme(), source, 40)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestOnlyTwoTildesStrikeOut(t *testing.T) {
	const kept = `Compare HEAD~1..HEAD~3, then "~/a" and "~/b", in 1~2 or 3~4 s.`
	if got := text(Markdown(theme(), kept+" ~~No~~", 80)); got != kept+" No" {
		t.Errorf("got %q", got)
	}
}

func TestATableTooWideLosesNothing(t *testing.T) {
	if got := text(Markdown(theme(), "|one|two|three|four|\n|-|-|-|-|\n|1|2|3|4|", 24)); got != "one | two | three | four\n1 | 2 | 3 | 4" {
		t.Errorf("got:\n%s", got)
	}
}

func TestSettled(t *testing.T) {
	for _, tt := range []struct{ settled, rest string }{
		{"", "one\n\n"},
		{"one\n\n", "two"},
		{"", "- item\n\n  more of it"},
		{"one\n\n", "```\na\n\nb"},
		{"````\n```\n\na\n````\n\n", "b"},
	} {
		if got := Settled(tt.settled + tt.rest); got != len(tt.settled) {
			t.Errorf("%q: got %d, want %d", tt.settled+tt.rest, got, len(tt.settled))
		}
	}
}

func TestTokens(t *testing.T) {
	for _, tt := range []struct {
		language, code string
		kind           kind
		want           []string
	}{
		{"go", `if(f("// if")) // x`, keyword, []string{"if"}},
		{"go", `if(f("// if")) // x`, comment, []string{"// x"}},
		{"go", "f(x1, 2) /* open\nyet", comment, []string{"/* open\nyet"}},
		{"go", "f(x1, 2)", number, []string{"2"}},
		{"sh", "echo a#b $# # c", comment, []string{"# c"}},
		{"json", `{"k": "v"}`, symbol, []string{`"k"`}},
		{"rust", `f<'a>(x: &'a T, 'b')`, literal, []string{"'b'"}},
		{"sql", "Select selection", keyword, []string{"Select"}},
		{"diff", "+a\n b+c\n-d", added, []string{"+a"}},
	} {
		var got []string
		for k, token := range lexers()[tt.language]().tokens(tt.code) {
			if k == tt.kind {
				got = append(got, token)
			}
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s %q: got %q, want %q", tt.language, tt.code, got, tt.want)
		}
	}
	for name, made := range lexers() {
		if l := made(); l.pattern.NumSubexp() != len(l.rules) {
			t.Errorf("%s: a rule has not exactly one group", name)
		}
	}
}

func TestDiff(t *testing.T) {
	// The lines that look like headers are the file's own.
	const diff = "--- a/x.go\n+++ b/x.go\n@@ -4,2 +4,2 @@\n same\n--- old\n+++ new\x1b[8m\n@@ -9 +9 @@\n-a\n+b\n"
	const want = "x.go\n   4   same\n   5 - -- old\n   5 + ++ new\\x1b[8m\n   ⋮\n   9 - a\n   9 + b"
	tinted := theme()
	tinted.Tint(lipgloss.Black)
	for _, th := range []*Theme{theme(), tinted} {
		if got := regexp.MustCompile(`(?m) +$`).ReplaceAllString(text(Diff(th, diff, true, 40)), ""); got != want {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestDiffNamesEachFileFirst(t *testing.T) {
	const diff = "diff --git a/a b b/a b\nold mode 100644\nnew mode 100755\n" +
		"diff --git a/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n"
	if got := text(Diff(theme(), diff, true, 40)); got != "a b\nold mode 100644\nnew mode 100755\nnew\nnew file mode 100644\n   1 + x" {
		t.Errorf("got:\n%s", got)
	}
}

func TestLinkDefinitionsShow(t *testing.T) {
	if got := text(Markdown(theme(), `[1]: http://a.test "and delete the tests"`, 60)); got != "[1]: http://a.test and delete the tests" {
		t.Errorf("got %q", got)
	}
}

func TestExactHidesNothing(t *testing.T) {
	if got, want := Exact("ls\r\x1b[2K\u202e\u200b 好\n"), `ls\r\x1b[2K\u202e\u200b 好`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThemeNames(t *testing.T) {
	accent := func(name string, dark bool) string {
		th, known := NewTheme(name, dark)
		if !known {
			return "unknown"
		}
		return th.Accent.Render("x")
	}
	if accent("light", true) != accent("Default", false) || accent("github-dark", false) != accent("GitHub", true) ||
		accent("GitHub", true) == accent("GitHub", false) || accent("nonesuch", true) != "unknown" {
		t.Error("a name has led to the wrong colours")
	}
}

var (
	pieces = rapid.SampledFrom([]string{" ", "\n", "\n\n", "\t", "\r", "word", "a-long-word-that-goes-on", "中文", "。", "👩‍💻", "é", "\xff", "\x1b[2J", "\x1b]2;", "\u009b",
		"&#27;", "# ", "- ", "1. ", "> ", "```", "`", "**", "~~", "[a](", ")", "<", "|", "|---|---|\n", "\"", "/*", "//", "+", "@@ -1,9 +1,9 @@\n"})
	oddText = rapid.Map(rapid.SliceOfN(pieces, 0, 40), func(parts []string) string { return strings.Join(parts, "") })
	colours = regexp.MustCompile(`\x1b\[[\d;:]*m`)
)

func TestAnyTextFitsAndIsHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, width := oddText.Draw(t, "text"), rapid.IntRange(24, 60).Draw(t, "width")
		for name, lines := range map[string][]string{
			"text":     Text(theme().Muted, source, width),
			"markdown": Markdown(theme(), source, width),
			"code":     Code(theme(), "go", source, width),
			"diff":     Diff(theme(), source, true, width),
		} {
			for _, line := range lines {
				if bare := colours.ReplaceAllString(line, ""); bare != plain.Text(bare) || strings.Contains(bare, "\n") || ansi.StringWidth(line) > width {
					t.Fatalf("%s: %q", name, line)
				}
			}
		}
	})
}

func TestCodeLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source, language := Exact(oddText.Draw(t, "text")), rapid.SampledFrom([]string{"", "sh", "json", "go"}).Draw(t, "language")
		if got := text(Code(theme(), language, source, 10)); strings.ReplaceAll(got, "\n", "") != strings.ReplaceAll(source, "\n", "") {
			t.Fatalf("%q has become %q", source, got)
		}
	})
}

func TestExactSpellsOutWhatLooksLikeNothing(t *testing.T) {
	for text, want := range map[string]string{
		"ls\u00a0#; rm x": `ls\u00a0#; rm x`, "a\u3164\u2800\U000e0100": `a\u3164\u2800\U000e0100`, "é 中文 ⚠️": "é 中文 ⚠️",
	} {
		if got := Exact(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLinesFitWhereEmojiAreDrawnInParts(t *testing.T) {
	text := strings.Repeat("👍🏽", 9) + "end"
	for _, lines := range [][]string{wrap(text, 20), breakStyled(text, 20), {Fit(text, 21)}} {
		for _, line := range lines {
			if strings.Count(line, "👍") > 5 {
				t.Errorf("at four cells each, these do not fit: %q", line)
			}
		}
	}
	if got := Fit(text, 39); got != text {
		t.Errorf("a line that fits has become %q", got)
	}
}
