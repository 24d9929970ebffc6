//go:build unix

package mirror

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

// pair is two folders with a mirror between them. Names with "private" in them stay on the host.
type pair struct {
	t         testing.TB
	here, far string
	folder    *Folder
	*Mirror
	wire *meter
}

// meter counts what the host reads and writes, and ends the connection once it has read Limit bytes.
type meter struct {
	io.LimitedReader
	conn    net.Conn
	written int
}

func (m *meter) Write(p []byte) (int, error) {
	m.written += len(p)
	return m.conn.Write(p)
}

func newPair(t testing.TB, here string) *pair {
	p := &pair{t: t, here: here, folder: must(Open(here))}
	p.folder.Stays = func(name string, _ bool) bool { return strings.Contains(name, "private") }
	t.Cleanup(p.folder.Close)
	return p.replace()
}

// replace gives the pair a new and empty other end.
func (p *pair) replace() *pair {
	near, far := net.Pipe()
	p.t.Cleanup(func() { near.Close() })
	p.far, p.wire = p.t.TempDir(), &meter{LimitedReader: io.LimitedReader{R: near, N: 1 << 40}, conn: near}
	go func(folder *Folder) {
		defer folder.Close()
		defer far.Close()
		_ = Serve(far, folder)
	}(must(Open(p.far)))
	p.Mirror = New(p.wire, p.folder)
	return p.push()
}

func (p *pair) push() *pair {
	if problems := must(p.Push()); problems != nil {
		p.t.Fatal(problems)
	}
	return p
}

func (p *pair) terms() Terms {
	return Terms{Spool: p.t.TempDir(), Room: 8 << 20, Unwanted: func(dir string, has func(string) bool) bool { return has(dir + "/rebuildable") }}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// describe lists all that a mirror keeps of a folder.
func describe(dir string) string {
	var all strings.Builder
	must(0, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if path == dir || err != nil {
			return err
		}
		fmt.Fprintf(&all, "%q %v", path[len(dir)+1:], info.Mode())
		if info.Mode().IsRegular() {
			fmt.Fprintf(&all, " %d %.40q", info.ModTime().UnixNano(), must(os.ReadFile(path)))
		} else if target, err := os.Readlink(path); err == nil {
			fmt.Fprint(&all, " ", target)
		}
		all.WriteString("\n")
		return nil
	}))
	return all.String()
}

// disturb makes one random change, which may fail.
func disturb(random *rand.Rand, dir string) {
	name := func() string {
		path := dir
		for range 1 + random.IntN(3) {
			path = filepath.Join(path, []string{"a", "b", "a b", "a-\xff", ".git", "objects"}[random.IntN(6)])
		}
		return path
	}
	switch path := name(); random.IntN(8) {
	case 0, 1:
		_ = os.WriteFile(path, fmt.Appendf(nil, "%03d", random.IntN(1000)), 0o644)
	case 2, 3:
		_ = os.MkdirAll(path, 0o755)
	case 4:
		_ = os.RemoveAll(path)
	case 5:
		_ = os.Rename(path, name())
	case 6:
		_ = os.Symlink([]string{"a", "b", "absent"}[random.IntN(3)], path)
	default:
		_ = os.Chmod(path, 0o750)
	}
}

func TestBothEndsStayAlike(t *testing.T) {
	for seed := range uint64(40) {
		random, p := rand.New(rand.NewPCG(seed, 0)), newPair(t, t.TempDir())
		for round := range 30 {
			side := []string{p.here, p.far}[random.IntN(2)]
			for range random.IntN(12) {
				disturb(random, side)
			}
			want := describe(side)
			if pulled := must(p.Pull(p.terms())); pulled.Problems != nil {
				t.Fatalf("seed %d, round %d: %v", seed, round, pulled.Problems)
			}
			if p.push(); random.IntN(15) == 0 {
				p.replace()
			}
			if here, far := describe(p.here), describe(p.far); here != want || far != want {
				t.Fatalf("seed %d, round %d: want\n%s\nthe host has\n%s\nthe guest has\n%s", seed, round, want, here, far)
			}
		}
	}
}

func TestOnlyChangesCross(t *testing.T) {
	p := newPair(t, scratch.Dir(t, "head -c 3000000 /dev/urandom > large; echo one > small"))
	sent, unread := p.wire.written, p.wire.N
	scratch.Run(t, p.far, "echo two > small")
	must(p.Pull(p.terms()))
	scratch.Run(t, p.here, "echo three >> small")
	p.push()
	if crossed := p.wire.written - sent + int(unread-p.wire.N); sent < 3e6 || crossed > 10_000 || scratch.Run(t, p.far, "cat small") != "two\nthree" {
		t.Errorf("%d bytes were sent at first, and then %d crossed", sent, crossed)
	}
}

func TestTheLastPullFindsWhatNoWatcherReports(t *testing.T) {
	p := newPair(t, scratch.Dir(t, "echo old > file"))
	scratch.Run(t, p.far, "ln file ../link; sleep 0.1")
	terms := p.terms()
	must(p.Pull(terms))
	scratch.Run(t, p.far, "echo new > ../link")
	terms.EveryFile = true
	if must(p.Pull(terms)); scratch.Run(t, p.here, "cat file") != "new" {
		t.Error("the write is lost")
	}
}

func TestWhatStays(t *testing.T) {
	p := newPair(t, scratch.Dir(t, "mkdir -p dir/private; echo mine | tee dir/private/file dir/private-too > dir/public"))
	if got := scratch.Run(t, p.far, "find . -type f; rm -r dir; mkdir -p deps/x out; touch deps/rebuildable out/file"); got != "./dir/public" {
		t.Errorf("the guest has %s", got)
	}
	must(p.Pull(p.terms()))
	scratch.Run(t, p.far, "mkdir -p dir/private; echo theirs > dir/private/file; ln -s dir/private link; touch deps/more")
	pulled := must(p.Pull(p.terms()))
	if got := scratch.Run(t, p.here, "find . -type f | sort; cat link/file"); got != "./dir/private-too\n./dir/private/file\n./out/file\nmine" || fmt.Sprint(pulled.Clashes) != "[dir/private]" {
		t.Errorf("the host has\n%s\nand the clashes are %v", got, pulled.Clashes)
	}
	if got := scratch.Run(t, p.push().far, "cat dir/private/file; ls deps | wc -l"); got != "theirs\n3" {
		t.Errorf("the guest has %s", got)
	}
}

func TestABatchArrivesWholeOrNotAtAll(t *testing.T) {
	for limit := int64(1); ; limit += 256 {
		p := newPair(t, scratch.Dir(t, "echo old > a"))
		before := describe(p.here)
		scratch.Run(t, p.far, "rm a; echo new > b; echo new > c")
		p.wire.N = limit
		if _, err := p.Pull(p.terms()); err == nil {
			if describe(p.here) != describe(p.far) {
				t.Errorf("with %d bytes, the host has\n%s", limit, describe(p.here))
			}
			return
		} else if !errors.Is(err, ErrLost) || describe(p.here) != before {
			t.Fatalf("with %d bytes: %v, and the host has\n%s", limit, err, describe(p.here))
		}
	}
}

func TestABatchMustFitTheDisk(t *testing.T) {
	p := newPair(t, t.TempDir())
	scratch.Run(t, p.far, "truncate -s 9M large")
	if _, err := p.Pull(p.terms()); !errors.Is(err, ErrTooLarge) || describe(p.here) != "" {
		t.Errorf("got %v", err)
	}
}

// Whatever a guest sends, nothing changes outside the folder, or in what stays.
func FuzzPull(f *testing.F) {
	batch := func(headers ...tar.Header) []byte {
		out := bytes.NewBufferString("a\x00\x00")
		archive := tar.NewWriter(out)
		for _, header := range headers {
			must(0, archive.WriteHeader(&header))
		}
		must(0, archive.Close())
		return out.Bytes()
	}
	f.Add(batch(tar.Header{Name: "../outside", Typeflag: tar.TypeReg}))
	f.Add(batch(tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "a/outside", Typeflag: tar.TypeReg}))
	f.Add(batch(tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "dir"}, tar.Header{Name: "a/private", Typeflag: tar.TypeReg}))
	f.Add(batch(tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: "dir/private"}, tar.Header{Name: "dir", Typeflag: tar.TypeReg}, tar.Header{Name: "dir/private", Typeflag: typeRemoval}))
	f.Fuzz(func(t *testing.T, sent []byte) {
		top := t.TempDir()
		here, kept := filepath.Join(top, "here"), []string{filepath.Join(top, "outside"), filepath.Join(top, "here/dir/private")}
		must(0, errors.Join(os.MkdirAll(filepath.Join(here, "dir"), 0o755), os.WriteFile(kept[0], []byte("mine"), 0o644), os.WriteFile(kept[1], []byte("mine"), 0o644)))
		p := newPair(t, here)
		var echoed bytes.Buffer
		p.Mirror.wire = newWire(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(sent), &echoed})
		_, _ = p.Pull(p.terms())
		_, _ = p.Push()
		for _, file := range kept {
			if content, _ := os.ReadFile(file); string(content) != "mine" || bytes.Contains(echoed.Bytes(), []byte("mine")) && !bytes.Contains(sent, []byte("mine")) {
				t.Errorf("%s holds %q, or has been sent", file, content)
			}
		}
	})
}
