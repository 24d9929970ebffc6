package render

import (
	"fmt"
	"testing"
)

func TestChangedWords(t *testing.T) {
	for _, c := range [][3]string{
		{"return total + 1", "return sum + 1", "[{7 12}] [{7 10}]"},
		{"f(a, b)", "f(a, b, c)", "[{6 6}] [{6 9}]"},
		{"你好，世界", "你好，朋友", "[{6 10}] [{6 10}]"},
		{"nothing alike here", "x = 1", "[] []"},
	} {
		if got := fmt.Sprint(changedWords(c[0], c[1])); got != c[2] {
			t.Errorf("%q to %q: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
