package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/lazy"
)

const (
	maxURLs = 20
	// fetchedChars is what the pages of one call share.
	fetchedChars = 60_000
)

type webFetch struct {
	URL    string `name:"url" doc:"The page's http or https address."`
	Prompt string `name:"prompt" doc:"In place of url, a text that holds up to 20 addresses."`
	Offset int    `name:"offset" min:"0" doc:"How many characters of the page to skip."`
}

var urlInText = lazy.Regexp("(?i)https?://[^\\s<>\"`，。；（）]+")

func (r webFetch) urls() (urls []string) {
	if r.URL != "" {
		return []string{r.URL}
	}
	for _, url := range urlInText().FindAllString(r.Prompt, -1) {
		punctuation := ".,;:!?']"
		if !strings.Contains(url, "(") {
			punctuation += ")"
		}
		if url = strings.TrimRight(url, punctuation); len(urls) <= maxURLs && !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	return urls
}

func (r webFetch) subject() string { return strings.Join(r.urls(), " ") }

func (r webFetch) validate() error {
	if n := len(r.urls()); n == 0 || n > maxURLs {
		return fmt.Errorf("give a url, or a prompt with 1 to %d addresses that start with http:// or https://", maxURLs)
	}
	return nil
}

// run fails only if no page can be had.
func (r webFetch) run(ctx context.Context, s *Set) (chat.Result, error) {
	urls := r.urls()
	parts, errs := make([]string, len(urls)), make([]error, len(urls))
	var fetching sync.WaitGroup
	for i, url := range urls {
		fetching.Go(func() {
			page, err := s.web.Fetch(ctx, url)
			if err != nil {
				errs[i] = fmt.Errorf("%s: %w", url, err)
				parts[i] = "Error: " + errs[i].Error()
				return
			}
			parts[i] = "--- " + page.URL + " ---\n" + window(page.Text, r.Offset, fetchedChars/len(urls))
		})
	}
	fetching.Wait()
	if !slices.Contains(errs, nil) {
		return chat.Result{}, errors.Join(errs...)
	}
	return chat.Result{Text: strings.Join(parts, "\n\n")}, nil
}

// window returns some characters of text, and says how to get the rest.
func window(text string, offset, size int) string {
	chars := []rune(text)
	if offset >= len(chars) {
		return fmt.Sprintf("[The page has only %s.]", count(len(chars), "character"))
	}
	if end := offset + size; end < len(chars) {
		return fmt.Sprintf("%s\n[The page has %d characters. For more, set offset to %d.]", string(chars[offset:end]), len(chars), end)
	}
	return string(chars[offset:])
}
