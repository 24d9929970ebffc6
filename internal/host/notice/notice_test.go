package notice

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALongWaitIsMentioned(t *testing.T) {
	for wait, want := range map[time.Duration]int{900 * time.Millisecond: 0, 2 * time.Second: 1, 12 * time.Second: 3} {
		synctest.Test(t, func(t *testing.T) {
			lines := 0
			b := New(strings.Clone, func(string) {})
			b.Progress = func(string) { lines++ }
			done := b.Doing("saving")
			time.Sleep(wait)
			done()
			if time.Sleep(time.Minute); lines != want {
				t.Errorf("a wait of %v had %d lines, want %d", wait, lines, want)
			}
		})
	}
}
