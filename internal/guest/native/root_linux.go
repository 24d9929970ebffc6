package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/profiles"
)

// A piece is a part of the new root, ready to be put in its place.
type piece struct {
	destination string
	put         func() error
}

// buildRoot replaces the root with one that holds only the spec's mounts, and
// returns the same access in Landlock's terms.
//
// It takes hold of every source first and then leaves the old root, so no
// symlink on the way to a destination can lead back there.
func buildRoot(spec *specs.Spec) ([]profiles.Grant, error) {
	pieces, err := devices()
	if err != nil {
		return nil, err
	}
	grants := []profiles.Grant{{Path: "/", Access: profiles.Read}, {Path: "/dev", Access: profiles.Write}}
	for _, mount := range spec.Mounts {
		more, err := gather(mount)
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", mount.Destination, err)
		}
		pieces = append(pieces, more...)
		if !slices.Contains(mount.Options, "ro") {
			grants = append(grants, profiles.Grant{Path: mount.Destination, Access: profiles.Write})
		}
	}
	if err := pivot(spec.Root.Path); err != nil {
		return nil, err
	}
	defer unix.Umask(unix.Umask(0o022))
	for _, p := range pieces {
		err := os.MkdirAll(filepath.Dir(p.destination), 0o755)
		if err == nil {
			err = p.put()
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", p.destination, err)
		}
	}
	return grants, nil
}

// pivot makes an empty root with /proc in it, on top of an existing folder.
func pivot(root string) error {
	if err := unix.Mount("tmpfs", root, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return Refused(err)
	}
	// The kernel allows a new /proc only while a whole one is in sight.
	if err := fileSystem("proc", filepath.Join(root, "proc"), unix.MS_NODEV|unix.MS_NOEXEC, "").put(); err != nil {
		return hint.Errorf("mounting /proc: %w", err).Try("inside a container, the native provider needs one whose /proc is not masked")
	}
	if err := errors.Join(os.Chdir(root), unix.PivotRoot(".", ".")); err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

// sealRoot makes the root and /proc read-only. A sandbox that root has started
// owns the kernel's settings in /proc/sys, capabilities or not.
func sealRoot() error {
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	return errors.Join(
		unix.MountSetattr(unix.AT_FDCWD, "/", 0, readOnly),
		unix.MountSetattr(unix.AT_FDCWD, "/proc", 0, readOnly))
}

func gather(mount specs.Mount) (pieces []piece, err error) {
	attributes := uint64(unix.MOUNT_ATTR_NODEV)
	if slices.Contains(mount.Options, "ro") {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	switch mount.Type {
	case "tmpfs":
		return []piece{fileSystem("tmpfs", mount.Destination, unix.MS_NODEV, "mode=1777")}, nil
	case "bind":
		p, err := bind(mount.Source, mount.Destination, attributes)
		return []piece{p}, err
	case "overlay":
		// It is mounted on its own top lower layer, which the host makes for each run.
		options := strings.Join(mount.Options, ",")
		top, _, _ := strings.Cut(strings.TrimPrefix(options, "lowerdir="), ":")
		if err := unix.Mount("overlay", top, "overlay", 0, options+",userxattr"); err != nil {
			return nil, fmt.Errorf("making an overlay: %w", err)
		}
		p, err := bind(top, mount.Destination, attributes)
		return []piece{p}, err
	case link:
		return []piece{copyLink(mount.Source)}, nil
	}
	matches, _ := filepath.Glob(mount.Source) // the patterns are our own
	for _, match := range matches {
		if target, err := os.Readlink(match); err == nil {
			pieces = append(pieces, symlink(target, match))
			continue
		}
		p, err := bind(match, match, attributes)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, p)
	}
	return pieces, nil
}

// bind copies the mounts at source, with attributes added to each.
func bind(source, destination string, attributes uint64) (piece, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return piece{}, fmt.Errorf("%s: %w", source, err)
	}
	var stat unix.Stat_t
	err = errors.Join(unix.Fstat(tree, &stat),
		unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID}))

	return piece{destination, func() (err error) {
		defer unix.Close(tree)
		switch _, absent := os.Stat(destination); {
		case absent == nil:
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			err = os.Mkdir(destination, 0o755)
		default:
			err = os.WriteFile(destination, nil, 0o644)
		}
		if err != nil {
			return err
		}
		return unix.MoveMount(tree, "", unix.AT_FDCWD, destination, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
	}}, err
}

func fileSystem(kind, destination string, flags uintptr, options string) piece {
	return piece{destination, func() error {
		if err := os.MkdirAll(destination, 0o755); err != nil {
			return err
		}
		return unix.Mount(kind, destination, kind, flags|unix.MS_NOSUID, options)
	}}
}

func symlink(target, destination string) piece {
	return piece{destination, func() error { return os.Symlink(target, destination) }}
}

// copyLink repeats a symlink of the host's, unless a mount has brought it along. One
// to a folder is made to work at once, since later mounts may lie beneath it.
func copyLink(path string) piece {
	target, _ := os.Readlink(path) // one that has gone is left out
	info, err := os.Stat(path)
	toFolder := err == nil && info.IsDir()
	if toFolder {
		target = paths.Real(path)
	}
	return piece{path, func() error {
		if _, absent := os.Lstat(path); absent == nil || target == "" {
			return nil
		}
		if toFolder {
			_ = os.MkdirAll(target, 0o755) // or it leads nowhere, as one to a secret does
		}
		return os.Symlink(target, path)
	}}
}

// devices returns a /dev with the harmless devices, and terminals of its own.
func devices() ([]piece, error) {
	pieces := []piece{
		fileSystem("devpts", "/dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"),
		fileSystem("tmpfs", "/dev/shm", unix.MS_NODEV, "mode=1777"),
		symlink("pts/ptmx", "/dev/ptmx"),
		symlink("/proc/self/fd", "/dev/fd"),
		symlink("/proc/self/fd/0", "/dev/stdin"),
		symlink("/proc/self/fd/1", "/dev/stdout"),
		symlink("/proc/self/fd/2", "/dev/stderr"),
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		// Writing to a device needs no writable mount, but changing its mode does.
		p, err := bind(device, device, unix.MOUNT_ATTR_RDONLY)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, p)
	}
	return pieces, nil
}
