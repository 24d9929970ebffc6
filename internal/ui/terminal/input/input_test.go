package input

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may name another
	m.Run()
}

// In these tests a text has a bar where the cursor is.
func bufferOf(marked string) *Buffer {
	before, after, _ := strings.Cut(marked, "|")
	return &Buffer{text: before + after, at: len(before)}
}

func marked(b *Buffer) string { return b.Before() + "|" + b.text[b.at:] }

func ctrl(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Mod: tea.ModCtrl} }

func TestEditingKeys(t *testing.T) {
	for _, tt := range []struct {
		before string
		key    tea.KeyPressMsg
		after  string
	}{
		{"a👩‍💻|b", tea.KeyPressMsg{Code: tea.KeyBackspace}, "a|b"},
		{"a|e\u0301b", tea.KeyPressMsg{Code: tea.KeyRight}, "ae\u0301|b"},
		{"中文字\nabcd|e", tea.KeyPressMsg{Code: tea.KeyUp}, "中文|字\nabcde"},
		{"a\n|b", tea.KeyPressMsg{Code: tea.KeyBackspace}, "a|b"},
		{"one two |x", ctrl('w'), "one |x"},
		{"a\nb|c\nd", ctrl('u'), "a\n|c\nd"},
		{"a\nb|c\nd", ctrl('k'), "a\nb|\nd"},
		{"|one two", tea.KeyPressMsg{Code: 'f', Mod: tea.ModAlt}, "one| two"},
	} {
		b := bufferOf(tt.before)
		if b.Key(tt.key); marked(b) != tt.after {
			t.Errorf("%s on %q: got %q, want %q", tt.key, tt.before, marked(b), tt.after)
		}
	}
}

func press(v *Vim, b *Buffer, keys string) {
	for _, r := range keys {
		key := tea.KeyPressMsg{Code: r, Text: string(r)}
		if r == tea.KeyEscape {
			key.Text = ""
		}
		if !v.Key(b, key) {
			b.Key(key)
		}
	}
}

func TestVim(t *testing.T) {
	for _, tt := range []struct{ before, keys, after string }{
		{"|one two three", "2w", "one two |three"},
		{"|one two", "e", "on|e two"},
		{"|one two three", "d2w", "|three"},
		{"|one two", "cwsix\x1b", "si|x two"},
		{"one t|wo", "D", "one |t"},
		{"|ab", "xp", "b|a"},
		{"a\n|b\nc", "ddp", "a\nc\n|b"},
		{"a\nb\n|c", "dggu", "a\nb\n|c"},
		{"|a", "yyP", "|a\na"},
		{"|a", "ob\x1bggAc", "ac|\nb"},
		{"|好的", "r坏", "|坏的"},
	} {
		b := bufferOf(tt.before)
		if press(&Vim{Normal: true}, b, tt.keys); marked(b) != tt.after {
			t.Errorf("%q on %q: got %q, want %q", tt.keys, tt.before, marked(b), tt.after)
		}
	}
}

func TestAnyKeysKeepTheCursorInSight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, v := bufferOf("one 二三\n\n  fo|ur 👩‍💻\tfive.six"), new(Vim)
		for _, r := range rapid.SliceOfN(rapid.RuneFrom([]rune("\x1b\x1bhjklwbe0^$gGdcyxXDCsSYpPuriaIAoO29 好")), 0, 60).Draw(t, "keys") {
			press(v, b, string(r))
			rows, x, y := b.Layout(8, 3)
			if !utf8.ValidString(b.Before()) || len(rows) > 3 || y >= len(rows) || x >= 8 || x > ansi.StringWidth(rows[y]) {
				t.Fatalf("%q is laid out as %q, with the cursor at %d,%d", marked(b), rows, x, y)
			}
		}
	})
}

func TestHistory(t *testing.T) {
	var h History
	h.Add("Three")
	h.Preload([]string{"one", "two", "one"})
	b := bufferOf("draft|")
	var seen []string
	for _, steps := range []int{-1, 1, 1, -1, -1} {
		h.Move(b, steps)
		seen = append(seen, b.Text())
	}
	if want := []string{"draft", "Three", "one", "Three", "draft"}; !slices.Equal(seen, want) {
		t.Errorf("got %q, want %q", seen, want)
	}
	if got := h.Search("E"); !slices.Equal(got, []string{"Three", "one"}) {
		t.Errorf("the search found %q", got)
	}
}
