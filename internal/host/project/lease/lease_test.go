//go:build unix

package lease

import (
	"os"
	"slices"
	"testing"
)

func take(t *testing.T, parent, name string) *Lease {
	t.Helper()
	l, err := Take(parent, name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Leave)
	return l
}

func TestOnlyWhatTheDeadHaveLeftIsTakenOver(t *testing.T) {
	parent := t.TempDir()
	take(t, parent, "live")
	take(t, parent, "dead").Leave()
	stray, starting := at(parent, "stray"), at(parent, "starting")
	for _, l := range []*Lease{stray, starting} {
		if err := l.hold(); err != nil {
			t.Fatal(err)
		}
	}
	stray.Leave()
	defer starting.Leave()

	abandoned, held := Abandoned(parent)
	if len(abandoned) != 1 || held != 1 || abandoned[0].Release() != nil {
		t.Fatalf("%d are abandoned and %d held", len(abandoned), held)
	}
	var left []string
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	if want := []string{"live", "live.lock", "starting.lock"}; !slices.Equal(left, want) {
		t.Errorf("%q is left, want %q", left, want)
	}
}

func TestALockWhoseFileWasSweptIsTakenAgain(t *testing.T) {
	parent := t.TempDir()
	l := at(parent, "run")
	defer l.Leave()
	if err := l.lock.Lock(); err != nil || os.Remove(l.lock.Path()) != nil || l.hold() != nil || os.Mkdir(l.Dir, 0o700) != nil {
		t.Fatal("could not take the lease", err)
	}
	if abandoned, held := Abandoned(parent); len(abandoned) != 0 || held != 1 {
		t.Errorf("%d are abandoned and %d held", len(abandoned), held)
	}
}
