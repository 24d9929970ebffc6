package main

import (
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
)

// The measures of the drawing, in pixels.
const cellWidth, cellHeight, baseline, margin = 9, 20, 15, 16

// scheme is a terminal's own colours.
type scheme struct{ paper, ink string }

// shapes stand for the characters that must meet their neighbours, which in a
// font they do only at one line height. Each path starts at its cell's corner.
var shapes = map[string]string{
	"─": "m0 10.5h9", "│": "m4.5 0v20",
	"╭": "m4.5 20v-5q0-4.5 4.5-4.5", "╮": "m4.5 20v-5q0-4.5-4.5-4.5", "╰": "m4.5 0v6q0 4.5 4.5 4.5", "╯": "m4.5 0v6q0 4.5-4.5 4.5",
	"┬": "m0 10.5h9m-4.5 0v9.5", "┴": "m0 10.5h9m-4.5 0v-10.5", "├": "m4.5 0v20m0-9.5h4.5", "┤": "m4.5 0v20m0-9.5h-4.5", "┼": "m4.5 0v20m-4.5-9.5h9",
	"█": "h9v20h-9z", "▀": "h9v10h-9z", "▄": "m0 10h9v10h-9z",
}

// draw returns an SVG picture of a screen that is given as text with its colours.
func draw(screen string, cols, rows int, colours scheme) string {
	terminal := vt.NewEmulator(cols, rows)
	_, _ = terminal.WriteString(strings.ReplaceAll(strings.TrimRight(screen, "\n"), "\n", "\r\n")) // to memory

	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-size="15" `+
		`font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace">`+"\n", cols*cellWidth+2*margin, rows*cellHeight+2*margin)
	fmt.Fprintf(&out, `<rect width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n", colours.paper)
	for y := range rows {
		for _, r := range runsOf(terminal, y) {
			out.WriteString(r.draw(margin+r.column*cellWidth, margin+y*cellHeight, colours))
		}
		out.WriteString("\n")
	}
	return out.String() + "</svg>\n"
}

// run is neighbouring cells that can be drawn as one.
type run struct {
	column, width int
	text          string
	style         uv.Style
}

// runsOf joins only ASCII and rules, since other characters may come from a font of another width.
func runsOf(terminal *vt.Emulator, y int) (runs []run) {
	joins := func(r run, cell *uv.Cell) bool {
		ascii := len(r.text) == r.width && len(cell.Content) == 1
		return r.style.Equal(&cell.Style) && (ascii || strings.HasPrefix(r.text, "─") && cell.Content == "─")
	}
	for x := range terminal.Width() {
		switch cell, last := terminal.CellAt(x, y), len(runs)-1; {
		case cell == nil || cell.Width == 0:
		case last >= 0 && joins(runs[last], cell):
			runs[last].text += cell.Content
			runs[last].width += cell.Width
		default:
			runs = append(runs, run{x, cell.Width, cell.Content, cell.Style})
		}
	}
	return runs
}

func (r run) draw(x, y int, colours scheme) (svg string) {
	ink, paper := hex(r.style.Fg, colours.ink), hex(r.style.Bg, colours.paper)
	if r.style.Attrs&uv.AttrReverse != 0 {
		ink, paper = paper, ink
	}
	if paper != colours.paper {
		svg = fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" fill="%s" shape-rendering="crispEdges"/>`, x, y, r.width*cellWidth, cellHeight, paper)
	}
	switch shape, text := shapes[r.text], strings.Trim(r.text, " "); {
	case strings.HasPrefix(text, "─"):
		svg += fmt.Sprintf(`<path d="M%d %d.5h%d" stroke="%s"/>`, x, y+cellHeight/2, r.width*cellWidth, ink)
	case strings.HasSuffix(shape, "z"):
		svg += fmt.Sprintf(`<path d="M%d %d%s" fill="%s" shape-rendering="crispEdges"/>`, x, y, shape, ink)
	case shape != "":
		svg += fmt.Sprintf(`<path d="M%d %d%s" stroke="%s" fill="none"/>`, x, y, shape, ink)
	case text != "":
		x += strings.Index(r.text, text) * cellWidth
		width := (r.width - len(r.text) + len(text)) * cellWidth
		text = strings.ReplaceAll(text, " ", "\u00a0") // which SVG does not collapse
		svg += fmt.Sprintf(`<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`, x, y+baseline, width, ink, r.face(), html.EscapeString(text))
	}
	return svg
}

func (r run) face() (attributes string) {
	if r.style.Attrs&uv.AttrBold != 0 {
		attributes += ` font-weight="bold"`
	}
	if r.style.Attrs&uv.AttrItalic != 0 {
		attributes += ` font-style="italic"`
	}
	return attributes
}

func hex(c color.Color, otherwise string) string {
	if c == nil {
		return otherwise
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
