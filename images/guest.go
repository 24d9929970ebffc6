package images

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"

	"iflow/internal/host/guests"
)

// Guest is a folder with all that it takes to run iflow in any Linux image.
type Guest struct {
	Dir     string
	dynamic bool
}

// Command returns the command that runs the guest, if its folder is mounted at dir.
func (g Guest) Command(dir string) []string {
	if g.dynamic {
		return []string{path.Join(dir, guests.Loader), "--library-path", dir, path.Join(dir, guests.Program)}
	}
	return []string{path.Join(dir, guests.Program)}
}

// GuestFor returns a guest for an architecture, which it keeps under store.
func GuestFor(ctx context.Context, arch, store string, progress io.Writer) (Guest, error) {
	dir, err := guests.Any(ctx, arch, store, progress)
	if err != nil {
		return Guest{}, err
	}
	_, err = os.Stat(filepath.Join(dir, guests.Loader))
	return Guest{Dir: dir, dynamic: err == nil}, nil
}
