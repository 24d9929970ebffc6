//go:build unix

package outbound

import (
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestWhatLeaves(t *testing.T) {
	dir := scratch.Dir(t, `git init -q; printf 'data\nbuild\nvendored\n*.log\n!keep.log\n' > .gitignore
		mkdir -p data/fixtures data/real build/kept src; git init -q vendored; git init -q nested; echo own > nested/.gitignore
		touch data/fixtures/a data/real/a.csv data/real/b.db build/kept/a build/out a.log keep.log src/a notes.mine nested/own nested/a.log; git add -f build/kept/a`)
	f, err := Open(dir, "*.mine\n", []string{filepath.Join(dir, "data/fixtures"), filepath.Join(dir, "data/*/*.csv"), "/elsewhere"})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for stays, names := range map[bool]string{
		false: "src/ src/a src/new keep.log .gitignore .git/ .git/logs/a.log data/ data/fixtures/a data/real/a.csv build/ build/kept/ build/kept/a nested/.git/ nested/a.log",
		true:  "a.log src/new.log notes.mine data/real/b.db build/out vendored/ vendored/.git/ nested/own",
	} {
		for written := range strings.FieldsSeq(names) {
			if name, isDir := strings.CutSuffix(written, "/"); f.Stays(name, isDir) != stays {
				t.Errorf("%s: want it to stay: %v", written, stays)
			}
		}
	}
}
