package model

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"iflow/internal/shared/hint"
)

// keyMark stands for the key in the value of a header.
const keyMark = "{key}"

// keyHolder has the key, and gets another when that expires.
type keyHolder struct {
	fetch func(context.Context) (string, error) // nil for a fixed key

	mu      sync.Mutex
	key     string
	fetched bool
	// others are the keys in headers and those that have been replaced. A server may quote any.
	others []string
}

func (h *keyHolder) set(key string) error {
	if h.key = strings.TrimSpace(key); strings.ContainsFunc(h.key, unicode.IsControl) {
		return hint.Errorf("API key: it has a line break or control character in it").Try("check IFLOW_API_KEY, or that apiKeyCommand prints the key alone")
	}
	return nil
}

func (h *keyHolder) get(ctx context.Context) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fetch == nil || h.fetched {
		return h.key, nil
	}
	key, err := h.fetch(ctx)
	if err == nil {
		h.others = append(h.others, h.key)
		err = h.set(key)
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", &failure{unauthorized, err}
	}
	h.fetched = true
	return h.key, nil
}

// expire notes that a key was refused, and reports whether there may be another.
func (h *keyHolder) expire(key string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fetched = h.fetched && h.key != key // another request may have renewed it
	return h.fetch != nil
}

// redact removes every key from text.
func (h *keyHolder) redact(text string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	keys := append([]string{h.key}, h.others...)
	slices.SortFunc(keys, func(a, b string) int { return len(b) - len(a) }) // one may be part of another
	for _, key := range keys {
		// A key of a letter or two is a placeholder, and would match everywhere.
		if len(key) > 3 {
			text = strings.ReplaceAll(text, key, "[key]")
		}
	}
	return text
}

func checkHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return hint.Errorf("modelHeaders: %.40q is not a header's name, or its value has a line break in it", name).Try("correct or remove it")
		}
	}
	return nil
}

func (c *Client) addHeaders(h http.Header, key string) {
	usual := key
	for _, value := range c.config.Headers {
		if strings.Contains(value, keyMark) {
			usual = ""
		}
	}
	c.codec.authorize(h, usual)
	for name, value := range c.config.Headers {
		h.Set(name, strings.ReplaceAll(value, keyMark, key))
	}
}

func bearer(h http.Header, key string) {
	if key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
}
