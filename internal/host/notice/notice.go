// Package notice is the way by which a warning reaches the user: without any key
// in it, and once.
package notice

import (
	"slices"
	"sync"
	"time"
)

// maxNotes bounds what waits for the model.
const maxNotes = 10

// Board passes notices on. Its methods may be called from any goroutine, with text
// that is not safe to show as it is.
type Board struct {
	redact func(string) string
	show   func(string)
	// Progress, if set, gets a line now and then while something takes long.
	Progress func(string)

	mu    sync.Mutex
	shown map[string]bool
	notes []string
}

// New returns a board that hands its notices to show.
func New(redact func(string) string, show func(string)) *Board {
	return &Board{redact: redact, show: show, shown: map[string]bool{}}
}

// Say tells the user something that is news each time.
func (b *Board) Say(text string) { b.show(b.redact(text)) }

// Warn tells the user something, unless they have been told.
func (b *Board) Warn(text string) {
	b.mu.Lock()
	repeated := b.shown[text]
	b.shown[text] = true
	b.mu.Unlock()
	if !repeated {
		b.Say(text)
	}
}

// Forget lets every warning come again.
func (b *Board) Forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.shown)
}

// Tell is [Board.Warn], and keeps the text for the model.
func (b *Board) Tell(text string) {
	b.Warn(text)
	b.mu.Lock()
	defer b.mu.Unlock()
	if text = b.redact(text); len(b.notes) < maxNotes && !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

// Notes returns what has been kept for the model since the last call.
func (b *Board) Notes() (notes []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	notes, b.notes = b.notes, nil
	return notes
}

// Waiting says what is going on, if that lasts over a second, and then every five.
// It asks for the words each time. The caller calls done at the end.
func (b *Board) Waiting(what func() string) (done func()) {
	ended, gone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(gone)
		for wait := time.Second; b.Progress != nil; wait = 5 * time.Second {
			select {
			case <-ended:
				return
			case <-time.After(wait):
				b.Progress(what())
			}
		}
	}()
	return func() { close(ended); <-gone }
}

// Doing is [Board.Waiting] for words that stay the same.
func (b *Board) Doing(what string) (done func()) { return b.Waiting(func() string { return what }) }
