package mirror

// This file is a batch of changes: a tar archive, with one more type of entry for a removal.

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const typeRemoval = 'R'

// small files are read in one piece, so that one which is being written arrives as it once was.
const small = 1 << 20

func (f *Folder) readSmall(name string) ([]byte, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 2*small))
}

// send writes names as they now are. It fails only if w does.
func (f *Folder) send(w io.Writer, names []string) error {
	archive := tar.NewWriter(w)
	for _, name := range names {
		if name = strings.TrimSuffix(name, "/"); within(name, f.left) {
			continue
		}
		if err := f.sendOne(archive, name); errors.Is(err, errUnreadable) {
			f.unsent = append(f.unsent, name)
		} else if err != nil {
			return err
		}
	}
	return archive.Close()
}

var errUnreadable = errors.New("it cannot be read")

func (f *Folder) sendOne(archive *tar.Writer, name string) error {
	header := &tar.Header{Name: name, Typeflag: typeRemoval, Format: tar.FormatPAX}
	var content io.Reader = strings.NewReader("")
	info, err := f.root.Lstat(name)
	delete(f.sums, name)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return errUnreadable
	case err != nil || !f.inFolders(name):
		info = nil
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode().Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = f.root.Readlink(name); err != nil {
			return errUnreadable
		}
		header.Linkname = filepath.ToSlash(header.Linkname)
	case !info.Mode().IsRegular():
		info = nil
	case info.Size() <= small:
		recent := stateOf(info).recent()
		data, err := f.readSmall(name)
		if err != nil {
			return errUnreadable
		}
		if header.Typeflag, header.Size, content = tar.TypeReg, int64(len(data)), bytes.NewReader(data); recent {
			f.sums[name] = sha256.Sum256(data)
		}
	default:
		file, err := f.open(name)
		if err != nil {
			return errUnreadable
		}
		defer file.Close()
		// If it shrinks meanwhile, it has changed again and follows in the next batch.
		header.Typeflag, header.Size, content = tar.TypeReg, info.Size(), io.MultiReader(file, zeros{})
	}
	if delete(f.known, name); info != nil {
		f.known[name], header.Mode, header.ModTime = stateOf(info), int64(info.Mode().Perm()), info.ModTime()
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, content, header.Size)
	return err
}

// inFolders reports whether no symlink is on the way to a name. One that has taken a folder's
// place makes it look as if all that was in that were still there.
func (f *Folder) inFolders(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := f.root.Lstat(dir); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// each hands on the entries of a batch, and reads no further than its end.
func each(r io.Reader, take func(*tar.Header, io.Reader) error) error {
	for archive, count := tar.NewReader(r), 0; ; count++ {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case count > 2*maxFiles:
			return fmt.Errorf("%w: there are more than %d files", ErrTooLarge, maxFiles)
		case !valid(header.Name):
			return fmt.Errorf("%.200q is not a name in the folder", header.Name)
		}
		if err := take(header, archive); err != nil {
			return err
		}
	}
}

// valid is [fs.ValidPath] for names that need not be UTF-8.
func valid(name string) bool {
	return name != "." && fs.ValidPath(strings.ToValidUTF8(name, "?")) && strings.Count(name, "/") <= maxDepth
}

// receive applies a batch. It goes on after a change that cannot be made here, unless the disk is full.
func (f *Folder) receive(r io.Reader) (problems []string, err error) {
	const maxProblems = 20
	err = each(r, func(header *tar.Header, content io.Reader) error {
		if within(header.Name, f.left) {
			return nil
		}
		err := f.apply(header, content)
		if errors.Is(err, syscall.ENOSPC) {
			return err
		} else if err != nil && len(problems) < maxProblems {
			problems = append(problems, err.Error())
		}
		return nil
	})
	return problems, err
}

func (f *Folder) apply(header *tar.Header, content io.Reader) (err error) {
	name, perm := header.Name, fs.FileMode(header.Mode).Perm()
	if header.Typeflag == typeRemoval {
		// A folder that holds what has stayed here remains.
		if _, known := f.known[name]; known && (!f.inFolders(name) || f.remove(name) == nil) {
			delete(f.known, name)
		}
		return nil
	}
	if err := f.makeFolders(path.Dir(name)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		if info, absent := f.root.Lstat(name); absent == nil && !info.IsDir() {
			err = f.remove(name)
		}
		if err = errors.Join(err, f.makeFolders(name)); err == nil {
			err = f.root.Chmod(name, perm|0o700)
		}
	case tar.TypeSymlink:
		err = f.replace(name, func(draft string) error { return f.root.Symlink(filepath.FromSlash(header.Linkname), draft) })
	case tar.TypeReg:
		err = f.replace(name, func(draft string) error {
			file, err := f.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			return errors.Join(err, file.Chmod(perm|0o400), file.Close(), f.root.Chtimes(draft, time.Time{}, header.ModTime))
		})
	default:
		err = errors.New("it is neither a file, a folder nor a symlink")
	}
	if err != nil {
		return fmt.Errorf("%.200q: %w", name, err)
	}
	return f.note(name)
}

// note has a name count as unchanged.
func (f *Folder) note(name string) error {
	info, err := f.root.Lstat(name)
	if delete(f.sums, name); err == nil {
		f.known[name] = stateOf(info)
	}
	return err
}

// makeFolders follows no symlink, and opens a folder that has been closed to its owner.
func (f *Folder) makeFolders(dir string) error {
	if dir == "." {
		return nil
	}
	if err := f.makeFolders(path.Dir(dir)); err != nil {
		return err
	}
	switch info, err := f.root.Lstat(dir); {
	case err != nil:
		return errors.Join(f.root.Mkdir(dir, 0o755), f.note(dir))
	case !info.IsDir():
		return fmt.Errorf("%.200q is not a folder", dir)
	case info.Mode().Perm()&0o700 != 0o700:
		return errors.Join(f.root.Chmod(dir, info.Mode().Perm()|0o700), f.note(dir))
	}
	return nil
}

func (f *Folder) remove(name string) error {
	if err := errors.Join(f.makeFolders(path.Dir(name)), f.root.Remove(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// replace puts a file in place in one step, so that no reader sees half of it.
func (f *Folder) replace(name string, write func(draft string) error) error {
	draft := path.Join(path.Dir(name), ".mirror-"+rand.Text())
	err := write(draft)
	if info, absent := f.root.Lstat(name); err == nil && absent == nil && info.IsDir() {
		err = f.root.Remove(name)
	}
	if err == nil {
		err = f.root.Rename(draft, name)
	}
	if err != nil {
		_ = f.root.Remove(draft) // it may not have been made
	}
	return err
}
