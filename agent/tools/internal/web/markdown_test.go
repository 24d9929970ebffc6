package web

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
)

var somewhere = &url.URL{Scheme: "https", Host: "example.test"}

func TestMarkdownStaysInProportion(t *testing.T) {
	repeat := strings.Repeat
	for name, page := range map[string]string{
		"deep quotes":  repeat("<blockquote>", 200) + repeat("word<br>", 500),
		"deep lists":   repeat("<ul><li>", 200) + repeat("word<br>", 500),
		"a huge cell":  `<table><tr><td colspan="1000" rowspan="1000">word`,
		"a long cell":  "<table><tr><th>" + repeat("word", 2000) + repeat("<tr><td>x", 500),
		"a ragged one": "<table><tr>" + repeat("<th>word", 1000) + repeat("<tr><td>x", 1000),
	} {
		text, err := asMarkdown(t.Context(), []byte(page), somewhere)
		if err != nil || !strings.Contains(text, "word") || len(text) > 10*len(page) {
			t.Errorf("%s: %d bytes became %d, with error %v", name, len(page), len(text), err)
		}
	}
}

func TestMarkdownKeepsAnOrdinaryTable(t *testing.T) {
	const want = "> | a | b |\n> |---|---|\n> | c | d |\n> |  | [e](https://example.test/e) |"
	page := `<blockquote><table><tr><th>a<th>b<tr><td rowspan="2">c<td>d<tr><td><a href="/e">e</a>`
	if text, err := asMarkdown(t.Context(), []byte(page), somewhere); err != nil || text != want {
		t.Errorf("got %q, %v; want %q", text, err, want)
	}
}

func TestMarkdownEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := asMarkdown(ctx, []byte("<p>word"), somewhere); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
