//go:build linux

package store

import (
	"path/filepath"
	"testing"
)

func TestOnlyWhatLandedIsTheRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.sh("mkdir src; echo old | tee src/theirs src/mine gone > kept")
	_, err := f.Create(t.Context(), Note{Tool: Start, Run: "run", Turn: 1})
	f.must(err)
	f.sh("echo new | tee src/theirs src/mine > /dev/null; rm gone kept; mkdir made; touch made/theirs made/mine; chmod 700 src")
	f.must(f.MarkLanding(t.Context(), false, func() (landed []string) {
		for _, name := range []string{"src/theirs", "gone", "made", "made/theirs"} {
			landed = append(landed, filepath.Join(f.dir, name))
		}
		return landed
	}))
	plan, err := f.PlanUndo(t.Context(), Undo{})
	f.must(err)
	_, err = f.Restore(t.Context(), plan, Note{})
	f.must(err)
	const want = "gone made made/mine src src/mine src/theirs new old 700"
	if got := f.sh("echo $(find * | sort; cat src/*; stat -c %a src)"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
