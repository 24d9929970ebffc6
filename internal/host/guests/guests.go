// Package guests supplies the program that runs in a sandbox which has a file system of its own.
//
// It is kept as a copy, because an engine may not see the place where iflow is installed,
// the sandbox's user may not be allowed there, and an upgrade may replace the file.
package guests

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// The files of a guest's folder. If it has a Loader, libraries lie beside that under their own names.
const (
	Program = "iflow"
	Loader  = "loader"
)

// Any returns a folder under store with a guest for an architecture. Where it can, and
// none has come with it, that is iflow itself.
func Any(ctx context.Context, arch, store string, progress io.Writer) (dir string, err error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != arch || Twin() != "" {
		return Lean(ctx, arch, store, progress)
	}
	return kept(store, arch, copySelf)
}

// Lean returns one with the guest alone, which is one small file.
func Lean(ctx context.Context, arch, store string, progress io.Writer) (dir string, err error) {
	return kept(store, arch+"-lean", func(self, dir string) error { return leanGuest(ctx, self, arch, dir, progress) })
}

// Twin returns the lean guest for this machine that has come with the running program, if that is
// from the same commit. It starts in a fraction of the time, since it lacks the host's libraries.
var Twin = sync.OnceValue(func() string {
	self, err := os.Executable()
	own, ok := debug.ReadBuildInfo()
	if err != nil || !ok {
		return ""
	}
	return twinOf(self, commitOf(own))
})

func twinOf(self, commit string) string {
	file := shipped(self, runtime.GOARCH)
	if other, err := buildinfo.ReadFile(file); err != nil || commit == "" || commitOf(other) != commit {
		return ""
	}
	return file
}

func commitOf(build *debug.BuildInfo) (commit string) {
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" || setting.Key == "vcs.modified" {
			commit += setting.Value
		}
	}
	return commit
}

func leanName(arch string) string { return "iflow-guest-linux-" + arch }

// shipped returns the lean guest that an archive or a package has put near the program, if any.
func shipped(self, arch string) string {
	bin := filepath.Dir(paths.Real(self))
	for _, dir := range []string{bin, filepath.Join(bin, "..", "libexec", "iflow")} {
		if _, err := os.Stat(filepath.Join(dir, leanName(arch))); err == nil {
			return filepath.Join(dir, leanName(arch))
		}
	}
	return ""
}

// kept returns the folder for the running program, and fills it if it is new.
func kept(store, kind string, fill func(self, dir string) error) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	identity := digest.FromString(fmt.Sprint(self, info.Size(), info.ModTime().UnixNano()))
	dir := filepath.Join(store, kind+"-"+identity.Encoded()[:16])
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, nil
	}
	return dir, install(dir, func(draft string) error { return fill(self, draft) })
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

// copySelf copies the running program. A plain "go install" links it against the
// host's C library, which an image may lack, so that goes along with its loader.
func copySelf(self, dir string) error {
	if err := copyProgram(self, filepath.Join(dir, Program)); err != nil {
		return err
	}
	loader, err := interpreter(self)
	if err != nil || loader == "" {
		return err
	}
	if err := copyProgram(loader, filepath.Join(dir, Loader)); err != nil {
		return err
	}

	// The loader has found the libraries once already, for this very process.
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		if _, file, named := strings.Cut(strings.TrimSpace(line), " /"); named && strings.Contains(line, " r-xp ") {
			if name := soname("/" + file); name != "" {
				if err := copyProgram("/"+file, filepath.Join(dir, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// interpreter returns the loader that a program needs, or nothing if it is static.
func interpreter(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}

// soname returns the name by which a library is asked for, or nothing if the
// file is no library.
func soname(library string) string {
	file, err := elf.Open(library)
	if err != nil {
		return ""
	}
	defer file.Close()
	if names, _ := file.DynString(elf.DT_SONAME); len(names) > 0 {
		return filepath.Base(names[0])
	}
	return ""
}

// leanGuest supplies the guest alone: the one that came with the running program, or
// else one built from its source.
func leanGuest(ctx context.Context, self, arch, dir string, progress io.Writer) error {
	to := filepath.Join(dir, Program)
	if file := shipped(self, arch); file != "" {
		return copyProgram(file, to)
	}

	_, thisFile, _, _ := runtime.Caller(0)
	source := filepath.Join(thisFile, "..", "..", "..", "..")
	compiler, noCompiler := exec.LookPath("go")
	if _, noSource := os.Stat(filepath.Join(source, "cmd", "iflow-guest")); noCompiler != nil || noSource != nil || !filepath.IsAbs(source) {
		return hint.Errorf("the sandbox needs a guest for linux/%s, and none came with this iflow", arch).
			Try("in iflow's source, run: CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %q ./cmd/iflow-guest", arch, filepath.Join(filepath.Dir(paths.Real(self)), leanName(arch)))
	}
	fmt.Fprintf(progress, "Building the guest for linux/%s from %s, once\n", arch, source)
	goTool := program.Program{Argv: []string{compiler, "-C", source}, Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)}
	if err := goTool.Show(ctx, progress, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", to, "./cmd/iflow-guest"); err != nil {
		return fmt.Errorf("the guest for linux/%s could not be built: %w", arch, err)
	}
	return os.Chmod(to, 0o755)
}
