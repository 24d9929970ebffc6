package web

import (
	"bytes"
	"context"
	"net/url"
	"strconv"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// The converter writes a text again for each element around it, and fills every
// table to a rectangle, so a small page could take gigabytes.
const (
	maxNesting = 32
	maxCells   = 500_000
)

func asMarkdown(ctx context.Context, page []byte, at *url.URL) (string, error) {
	doc, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		return "", err
	}
	cells := float64(maxCells)
	simplify(doc, 0, &cells)

	markdown := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal))))
	for _, tag := range []string{"nav", "footer", "svg"} {
		markdown.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	// It heeds no context, but renders nothing more once this one has ended.
	markdown.Register.Renderer(func(converter.Context, converter.Writer, *html.Node) converter.RenderStatus {
		if ctx.Err() != nil {
			return converter.RenderSuccess
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly)
	text, err := markdown.ConvertNode(doc, converter.WithDomain(at.String()))
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return string(text), err
}

// simplify takes the markup off what is nested too deep, and off the tables for
// which too few cells are left. Their text stays.
func simplify(n *html.Node, depth int, cells *float64) {
	plain := false
	switch n.DataAtom {
	case atom.Blockquote, atom.Ul, atom.Ol, atom.Li, atom.A, atom.B, atom.Strong, atom.I, atom.Em,
		atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		depth++
		plain = depth > maxNesting
	case atom.Table:
		depth++
		if plain = depth > maxNesting; !plain {
			size := area(n)
			if plain = size > *cells; !plain {
				*cells -= size
			}
		}
	}
	if plain {
		n.DataAtom, n.Data = atom.Div, "div"
	}
	for child := range n.ChildNodes() {
		simplify(child, depth, cells)
	}
}

// area returns at least as many cells as a table has once its spans are filled in.
func area(table *html.Node) float64 {
	var rows, tallest, width, widest, carried float64
	for n := range table.Descendants() {
		switch n.DataAtom {
		case atom.Tr:
			rows, width = rows+1, 0
		case atom.Td, atom.Th:
			across, down := span(n, "colspan"), span(n, "rowspan")
			width += across
			widest, tallest = max(widest, width), max(tallest, down)
			if down > 1 {
				carried += across
			}
		}
	}
	return (rows + tallest) * (widest + carried)
}

func span(cell *html.Node, name string) float64 {
	for _, a := range cell.Attr {
		if a.Key == name {
			n, _ := strconv.Atoi(a.Val) // what is no number spans one
			return float64(max(n, 1))
		}
	}
	return 1
}
