package search

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// Hit is the matches in one file.
type Hit struct {
	Name string
	// Matches has the text to show for each.
	Matches []string
}

// Results keeps the first Limit matches in the order of their files' names, so
// that it comes out the same however the files were shared among goroutines.
// Its methods may be called concurrently.
type Results struct {
	Limit int

	mu    sync.Mutex
	hits  []Hit // sorted, and with at most one match beyond the limit
	total int
}

// Wants reports whether a file could still change the results.
func (r *Results) Wants(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total <= r.Limit || name < r.hits[len(r.hits)-1].Name
}

// Add records a file's matches.
func (r *Results) Add(hit Hit) {
	if len(hit.Matches) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := slices.BinarySearchFunc(r.hits, hit, func(a, b Hit) int { return cmp.Compare(a.Name, b.Name) })
	r.hits = slices.Insert(r.hits, i, hit)
	for r.total += len(hit.Matches); r.total > r.Limit+1; r.total-- {
		last := &r.hits[len(r.hits)-1]
		if last.Matches = last.Matches[:len(last.Matches)-1]; len(last.Matches) == 0 {
			r.hits = r.hits[:len(r.hits)-1]
		}
	}
}

// Text returns the matches within the limit, and whether there are more.
func (r *Results) Text() (text string, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []string
	for _, hit := range r.hits {
		all = append(all, hit.Matches...)
	}
	return strings.Join(all[:min(len(all), r.Limit)], ""), len(all) > r.Limit
}
