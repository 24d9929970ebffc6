package login

import (
	"bytes"
	"io"
	"strings"
)

// mask keeps the length of text, and so a Content-Length stays true.
func mask(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
	}
	return text
}

// masking is a body with its secrets masked. It holds back only an end that could be
// the start of one, so the events of a stream are not delayed.
type masking struct {
	io.ReadCloser
	secrets []string
	// pending has been read and masked. Its last held bytes are not yet safe to pass on.
	pending []byte
	held    int
	err     error
}

func (m *masking) Read(p []byte) (int, error) {
	for len(m.pending) == m.held && m.err == nil && len(p) > 0 {
		var n int
		n, m.err = m.ReadCloser.Read(p)
		m.pending, m.held = append(m.pending, p[:n]...), 0
		for _, secret := range m.secrets {
			if bytes.Contains(m.pending, []byte(secret)) {
				m.pending = []byte(mask(string(m.pending), []string{secret}))
			}
		}
		if m.err == nil {
			m.held = m.unfinished()
		}
	}
	n := copy(p, m.pending[:len(m.pending)-m.held])
	if m.pending = m.pending[:copy(m.pending, m.pending[n:])]; len(m.pending) > 0 {
		return n, nil
	}
	return n, m.err
}

// unfinished returns the length of the longest end of pending that a secret begins with.
func (m *masking) unfinished() (longest int) {
	for _, secret := range m.secrets {
		for n := min(len(secret)-1, len(m.pending)); n > longest; n-- {
			if string(m.pending[len(m.pending)-n:]) == secret[:n] {
				longest = n
			}
		}
	}
	return longest
}
