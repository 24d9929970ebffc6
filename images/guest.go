package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/opencontainers/go-digest"
)

// The files of a guest's folder. Libraries lie beside them under their own names.
const (
	guestProgram = "iflow"
	guestLoader  = "loader"
)

// Guest is a folder with all that it takes to run iflow in any Linux image.
type Guest struct {
	Dir     string
	dynamic bool
}

// Command returns the command that runs the guest, if its folder is mounted at dir.
func (g Guest) Command(dir string) []string {
	if g.dynamic {
		return []string{path.Join(dir, guestLoader), "--library-path", dir, path.Join(dir, guestProgram)}
	}
	return []string{path.Join(dir, guestProgram)}
}

// GuestFor returns a guest for an architecture, which it keeps under store.
//
// It is a copy, because the engine may not see the place where iflow is
// installed, the sandbox's user may not be allowed there, and an upgrade may
// replace the file.
func GuestFor(ctx context.Context, arch, store string, progress io.Writer) (Guest, error) {
	self, err := os.Executable()
	if err != nil {
		return Guest{}, err
	}
	info, err := os.Stat(self)
	if err != nil {
		return Guest{}, err
	}
	identity := digest.FromString(fmt.Sprint(self, info.Size(), info.ModTime().UnixNano()))
	dir := filepath.Join(store, arch+"-"+identity.Encoded()[:16])

	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		fill := func(dir string) error { return copySelf(self, dir) }
		if runtime.GOOS != "linux" || runtime.GOARCH != arch {
			fill = func(dir string) error { return foreignGuest(ctx, self, arch, dir, progress) }
		}
		if err := install(dir, fill); err != nil {
			return Guest{}, err
		}
	}
	_, err = os.Stat(filepath.Join(dir, guestLoader))
	return Guest{Dir: dir, dynamic: err == nil}, nil
}

// install makes dir appear whole or not at all.
func install(dir string, fill func(dir string) error) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := errors.Join(fill(draft), os.Chmod(draft, 0o755)); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); !errors.Is(err, fs.ErrExist) { // another run was faster
		return err
	}
	return nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}
