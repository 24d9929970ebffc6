package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// MaxFileBytes is the size of the largest file that is read.
const MaxFileBytes = 20 << 20

// Path is a place that the tools may touch. Its errors begin with its Name and
// keep the operating system's words.
type Path struct {
	// Name is for messages: relative to the working directory if it lies there.
	Name string
	// Abs is the absolute path, symlinks and all.
	Abs string

	real string
	root *os.Root
	rel  string // real, from root, with slashes
}

// Close releases the path.
func (p *Path) Close() error { return p.root.Close() }

// Stat describes what the path leads to.
func (p *Path) Stat() (fs.FileInfo, error) {
	info, err := p.root.Stat(p.rel)
	return info, p.explain(err)
}

// IsDir reports whether the path leads to a directory.
func (p *Path) IsDir() bool {
	info, err := p.Stat()
	return err == nil && info.IsDir()
}

// Real returns where the path leads.
func (p *Path) Real() string { return p.real }

// IsSymlink reports whether the path's last element is a symlink.
func (p *Path) IsSymlink() bool {
	info, err := os.Lstat(p.Abs)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// Read returns the contents of a regular file.
func (p *Path) Read(filter Filter) ([]byte, error) {
	if err := p.admit(filter); err != nil {
		return nil, err
	}
	data, err := p.read()
	return data, p.explain(err)
}

func (p *Path) read() ([]byte, error) {
	// Merely opening a device can set it going.
	if info, err := p.root.Stat(p.rel); err == nil && !info.Mode().IsRegular() {
		return nil, checkRegular(info)
	}
	f, info, err := openRegular(p.root, p.rel)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > MaxFileBytes {
		return nil, ErrTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	if len(data) > MaxFileBytes { // it is growing
		return nil, ErrTooLarge
	}
	return data, err
}

// ErrTooLarge is the error for a file of more than [MaxFileBytes].
var ErrTooLarge = errors.New("too large for the file tools; use run_shell_command with a program such as sed, head or grep")

// openRegular opens for reading a file that was regular when last seen. It
// never blocks, whatever has taken the file's place.
func openRegular(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = checkRegular(info)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func checkRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return errors.New("is a directory; list_directory shows what it holds")
	case !info.Mode().IsRegular():
		return errors.New("not a regular file, so the file tools do not open it")
	}
	return nil
}

// explain words an error in terms of the name that the model knows, rather than
// of system calls and temporary files.
func (p *Path) explain(err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("%s: %w", p.Name, err)
}
