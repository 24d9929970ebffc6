package web

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// asText returns a body in UTF-8, and as Markdown if it is HTML.
func asText(ctx context.Context, body []byte, contentType string, at *url.URL) (string, error) {
	sniffed := http.DetectContentType(body)
	kind, _, err := mime.ParseMediaType(contentType)
	if err != nil {
		kind, _, _ = strings.Cut(sniffed, ";")
	}
	if !strings.HasPrefix(kind, "text/") && !strings.HasPrefix(sniffed, "text/") {
		return "", fmt.Errorf("it is %s, not text; download it with a command instead", kind)
	}
	// Windows-1252 is also the guess for a body that starts in plain ASCII. The end may have been cut in a character.
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	if certain || name != "windows-1252" || !utf8.Valid(body[:max(0, len(body)-utf8.UTFMax)]) && !utf8.Valid(body) {
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return "", err
		}
	}
	if kind != "text/html" && kind != "application/xhtml+xml" {
		return string(body), nil
	}
	return asMarkdown(ctx, body, at)
}
