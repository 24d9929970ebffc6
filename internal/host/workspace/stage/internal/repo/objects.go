package repo

import (
	"bufio"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/lazy"
)

// maxObject bounds what a loose object may inflate to.
const maxObject = 4 << 30

// ErrForged marks an object that is not what its name says.
var ErrForged = errors.New("it is not the object that its name says")

var objectHeader = lazy.Regexp(`^(?:blob|tree|commit|tag) (0|[1-9]\d{0,17})\x00$`)

func newHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// AddObject verifies a file of class [Object], and gives it to the folder unless that has it.
func (r *Repo) AddObject(ctx context.Context, c tree.Change) error {
	if r.Folder.At(c.Name).Kind != tree.Absent {
		return nil
	} else if c.Kind != tree.File {
		return ErrForged
	}
	if strings.HasSuffix(c.Name, ".pack") {
		return r.addPack(ctx, c)
	}
	verify, content := verifyLoose, c.Content
	if strings.HasPrefix(c.Name, r.name("lfs/")) {
		verify = verifyLarge
	}
	// The bytes that are written are the ones that are verified, and a failure leaves no file.
	c.Content = func(w io.Writer) error {
		from, to := io.Pipe()
		defer from.Close()
		go func() { to.CloseWithError(content(to)) }()
		tee := &failing{Reader: io.TeeReader(from, w)}
		if !verify(c.Name, tee) && tee.err == nil {
			return ErrForged
		}
		return tee.err
	}
	return r.add(c)
}

// failing keeps a reader's own error apart from what is made of its bytes.
type failing struct {
	io.Reader
	err error
}

func (f *failing) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

func (r *Repo) add(c tree.Change) error {
	if err := r.Folder.MakeFolders(c.Name); err != nil {
		return err
	}
	now, err := r.Folder.Put(c)
	if err == nil {
		r.Wrote(r.Folder, c.Name, now)
	}
	return err
}

func verifyLarge(name string, content io.Reader) bool {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	id := hex.EncodeToString(sum.Sum(nil))
	return err == nil && strings.HasSuffix(name, path.Join("/", id[:2], id[2:4], id))
}

func verifyLoose(name string, content io.Reader) bool {
	id := path.Base(path.Dir(name)) + path.Base(name)
	packed := bufio.NewReader(content)
	inflated, err := zlib.NewReader(packed)
	if err != nil {
		return false
	}
	sum := newHash(len(id) / 2)
	object := bufio.NewReader(io.TeeReader(io.LimitReader(inflated, maxObject), sum))
	header, _ := object.ReadSlice(0) // the pattern tells
	declared := objectHeader().FindSubmatch(header)
	if declared == nil {
		return false
	}
	want := string(declared[1])
	size, err := io.Copy(io.Discard, object)
	_, end := packed.ReadByte() // git takes anything after the stream for damage
	return err == nil && errors.Is(end, io.EOF) && strconv.FormatInt(size, 10) == want && hex.EncodeToString(sum.Sum(nil)) == id
}

// addPack has git make the pack's index, for which it names each object by its content.
func (r *Repo) addPack(ctx context.Context, c tree.Change) error {
	pack, index := r.Host.path("new.pack"), r.Host.path("new.idx")
	defer os.Remove(pack)
	defer os.Remove(index)
	file, err := os.Create(pack)
	if err != nil {
		return err
	}
	if err := errors.Join(c.Content(file), file.Close()); err != nil {
		return err
	}
	sum, err := r.git(ctx, "", "index-pack", "-o", index, pack)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrForged, err)
	}
	for _, source := range []string{pack, index} { // git finds a pack by its index
		name := r.name("objects/pack/pack-" + sum + path.Ext(source))
		if r.Folder.At(name).Kind != tree.Absent {
			continue
		}
		verified, err := tree.FromFile(name, 0o444, source)
		if err == nil {
			err = r.add(verified)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// complete fails unless the folder has some objects, and all that they lead to. It takes that
// for granted of what some refs lead to.
func (r *Repo) complete(ctx context.Context, wanted []string, refs map[string]string) error {
	if wanted == nil {
		return nil
	}
	for _, value := range refs {
		if objectName().MatchString(value) {
			wanted = append(wanted, "^"+value)
		}
	}
	missing := "--missing=error"
	if slices.ContainsFunc(r.Folder.List(r.name("objects/pack")), func(name string) bool { return path.Ext(name) == ".promisor" }) {
		missing = "--missing=allow-any" // a partial clone fetches trees and files when it needs them
	}
	_, err := r.git(ctx, strings.Join(wanted, "\n")+"\n", "rev-list", "--objects", "--quiet", missing, "--stdin")
	return err
}
