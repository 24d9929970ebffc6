package session

import "sync"

// Budget is what several sessions have spent together. Its methods may be called concurrently.
type Budget struct {
	mu    sync.Mutex
	spent float64
}

// Spent returns that, in US dollars.
func (b *Budget) Spent() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}

func (b *Budget) add(cost float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent += cost
}
