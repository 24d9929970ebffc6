// Package render turns text into styled lines that fit a width: prose, Markdown,
// code and diffs. Its functions take untrusted text, and the only escape
// sequences in what they return are their own colours.
package render

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
)

// Theme is the styles and marks of the interface.
type Theme struct {
	Accent, Muted, Good, Warn, Bad, Bold, Alarm lipgloss.Style
	// Spoken is set for a screen reader: words for marks, and no frames or motion.
	Spoken bool

	keyword, literal, number lipgloss.Style
	// These are for the lines of a diff, and for the words in them that differ.
	added, removed, addedWords, removedWords lipgloss.Style
	tinted                                   bool
}

type palette struct{ accent, muted, good, warn, bad, keyword, literal, number string }

type family struct {
	name        string
	dark, light palette
}

var families = []family{
	{"Default",
		palette{"#6cb6ff", "#8b93a1", "#6fcf8a", "#e8b85c", "#f47c7c", "#c79bf2", "#8fd3b6", "#f0a070"},
		palette{"#1a62c7", "#667080", "#187a38", "#946200", "#c4292f", "#7d3cc2", "#0b7261", "#a84b12"}},
	{"GitHub",
		palette{"#58a6ff", "#8b949e", "#3fb950", "#d29922", "#f85149", "#ff7b72", "#a5d6ff", "#79c0ff"},
		palette{"#0969da", "#656d76", "#1a7f37", "#9a6700", "#cf222e", "#cf222e", "#0a3069", "#0550ae"}},
	{"ANSI", palette{"12", "8", "10", "11", "9", "13", "14", "3"}, palette{"4", "8", "2", "3", "1", "5", "6", "3"}},
	{"Atom One",
		palette{"#61afef", "#848b98", "#98c379", "#e5c07b", "#e06c75", "#c678dd", "#98c379", "#d19a66"},
		palette{"#4078f2", "#696c77", "#3d8a3c", "#986801", "#ca1243", "#a626a4", "#3d8a3c", "#986801"}},
	{"Ayu",
		palette{"#59c2ff", "#8a9199", "#aad94c", "#ffb454", "#f07178", "#ff8f40", "#aad94c", "#d2a6ff"},
		palette{"#2380c4", "#6f767d", "#5c8000", "#b3700a", "#d13e3e", "#d4621a", "#5c8000", "#8652b8"}},
	{"Dracula",
		palette{"#bd93f9", "#8490bd", "#50fa7b", "#f1fa8c", "#ff5555", "#ff79c6", "#f1fa8c", "#bd93f9"},
		palette{"#644ac9", "#6c664b", "#14710a", "#846e15", "#cb3a2a", "#a3144d", "#846e15", "#644ac9"}},
	{"Solarized",
		palette{"#268bd2", "#839496", "#859900", "#b58900", "#dc322f", "#859900", "#2aa198", "#d33682"},
		palette{"#268bd2", "#657b83", "#738500", "#a07900", "#dc322f", "#738500", "#21867e", "#d33682"}},
	{"Xcode",
		palette{"#6bdfff", "#7f8c98", "#78c2b3", "#d9c97c", "#ff8170", "#ff7ab2", "#ff8170", "#d9c97c"},
		palette{"#0b4f79", "#5d6c79", "#007400", "#836c28", "#c41a16", "#aa0d91", "#c41a16", "#1c00cf"}},
}

// Themes returns the names of the themes. Each may be followed by Dark or Light.
func Themes() (names []string) {
	for _, f := range families {
		names = append(names, f.name)
	}
	return names
}

// NewTheme returns a theme for a dark or light background, unless the name says
// which. For a name that is not known it returns the default.
func NewTheme(name string, dark bool) (_ *Theme, known bool) {
	key := squeeze(name)
	if base, found := strings.CutSuffix(key, "dark"); found {
		key, dark = base, true
	} else if base, found := strings.CutSuffix(key, "light"); found {
		key, dark = base, false
	}
	chosen, known := families[0], key == ""
	for _, f := range families {
		if squeeze(f.name) == key {
			chosen, known = f, true
		}
	}
	if dark {
		return chosen.dark.theme(), known
	}
	return chosen.light.theme(), known
}

func squeeze(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == ' ' || r == '-' || r == '_' }), "")
}

func (p palette) theme() *Theme {
	ink := func(colour string) lipgloss.Style { return lipgloss.NewStyle().Foreground(lipgloss.Color(colour)) }
	return &Theme{
		Accent: ink(p.accent), Muted: ink(p.muted), Good: ink(p.good), Warn: ink(p.warn), Bad: ink(p.bad),
		Bold: lipgloss.NewStyle().Bold(true), Alarm: ink(p.bad).Bold(true).Reverse(true),
		keyword: ink(p.keyword), literal: ink(p.literal), number: ink(p.number), added: ink(p.good), removed: ink(p.bad),
		addedWords: ink(p.good).Reverse(true), removedWords: ink(p.bad).Reverse(true),
	}
}

// Tint marks the lines of a diff by their background, which leaves their text free
// for highlighting. It takes a terminal that has all colours, and has told its own.
func (t *Theme) Tint(background color.Color) {
	wash := func(ink lipgloss.Style, strength int) lipgloss.Style {
		return lipgloss.NewStyle().Background(lipgloss.Blend1D(8, background, ink.GetForeground())[strength])
	}
	t.added, t.removed, t.tinted = wash(t.Good, 1), wash(t.Bad, 1), true
	t.addedWords, t.removedWords = wash(t.Good, 3).Bold(true), wash(t.Bad, 3).Bold(true)
}

// Mark returns a symbol and the space after it, or for a screen reader its meaning.
func (t *Theme) Mark(style lipgloss.Style, symbol, meaning string) string {
	if t.Spoken {
		return meaning + ": "
	}
	return style.Render(symbol) + " "
}

// Gutter is what stands before each line of quoted matter.
func (t *Theme) Gutter() string {
	if t.Spoken {
		return "  "
	}
	return t.Muted.Render("│") + " "
}
