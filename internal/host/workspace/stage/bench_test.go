//go:build linux

package stage

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkReuse is the wait before a sandbox can start, in a known project with 100,000 dependency files.
func BenchmarkReuse(b *testing.B) {
	f := bareFixture(b)
	f.user("echo node_modules > .gitignore; " + repository)
	for n := range 100_000 {
		dir := filepath.Join(f.project, "node_modules", fmt.Sprint(n/20), "lib")
		f.must(os.MkdirAll(dir, 0o755))
		f.must(os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".js")), nil, 0o644))
	}
	f.start()
	care := f.newCare()
	for b.Loop() {
		b.StopTimer()
		f.must(f.Close(b.Context()))
		b.StartTimer()
		var err error
		f.Stage, err = f.shelf().Claim(Order{Folders: []string{f.project}, Moved: true})
		f.must(err)
		f.must(f.Reset(b.Context(), care, &Progress{}))
	}
}
