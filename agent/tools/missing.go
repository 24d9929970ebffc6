package tools

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agext/levenshtein"

	"iflow/internal/shared/ignore"
)

// nearestFiles ends an error about a file that does not exist, with those whose names
// are most like it. It offers no other tool, since a small model would take the offer
// and create the file that it had only guessed at.
func (s *Set) nearestFiles(ctx context.Context, missing string) string {
	const shown, patience = 5, time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	type candidate struct {
		name     string
		likeness float64
	}
	var (
		mu   sync.Mutex
		best []candidate
	)
	missing = strings.ToLower(filepath.ToSlash(missing))
	// What has been seen when the time is up will do.
	_ = s.walk(ctx, selection{filter: allIgnoreFiles}, new(omissions), func(name string, _ ignore.Entry) error {
		lower := strings.ToLower(name)
		likeness := 2*levenshtein.Similarity(path.Base(lower), path.Base(missing), nil) + levenshtein.Similarity(lower, missing, nil)
		mu.Lock()
		defer mu.Unlock()
		best = append(best, candidate{name, likeness})
		slices.SortFunc(best, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(b.likeness, a.likeness), cmp.Compare(a.name, b.name))
		})
		best = best[:min(len(best), shown)]
		return nil
	})
	if best == nil {
		return ""
	}
	text := ". The files with the nearest names are:"
	for _, c := range best {
		text += "\n" + c.name
	}
	return text
}
