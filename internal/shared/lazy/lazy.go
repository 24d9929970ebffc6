// Package lazy puts work off until it is needed. A run starts iflow three times, and
// whatever a package's variables take to make is paid each time.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a pattern when it is first called. The pattern must be valid.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
