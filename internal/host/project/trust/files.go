package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

const (
	// MaxFileBytes bounds each file but a hook's, which may be a compiled program.
	MaxFileBytes = 1 << 20
	// maxMatches bounds the files that one pattern stands for.
	maxMatches = 64
	// maxTreeFiles and maxTreeBytes bound a folder of commands or hooks.
	maxTreeFiles = 1000
	maxTreeBytes = 16 << 20
	// maxLargeBytes bounds, besides, the files in a folder of hooks that are large or behind an absolute symlink.
	maxLargeBytes = 16 << 20
)

// ErrTooMuch is the error of a folder that has been read only in part.
var ErrTooMuch = fmt.Errorf("only the first %d files and %d MiB are read", maxTreeFiles, maxTreeBytes>>20)

// File is the contents of a project's file, or why they cannot be had.
type File struct {
	Data []byte
	Err  error
}

// Files are those that exist, by their slash-separated names within the project.
type Files map[string]File

// Names returns the names in order.
func (f Files) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Read returns the files of dir that the host obeys. They may be hostile: it
// follows no link out of dir, waits for no FIFO and reads a bounded amount.
func Read(dir string) Files {
	files := Files{}
	files.read(dir, rules.EnvFile)
	for _, folder := range rules.SettingsFolders {
		if _, err := os.Lstat(filepath.Join(dir, folder)); err != nil {
			continue
		}
		for _, pattern := range rules.SettingsFiles {
			files.readAll(dir, folder+"/"+pattern)
		}
		files.readTree(dir, folder+"/commands", isCommand)
		files.readHooks(dir, folder+"/hooks")
		files.readExtensions(dir, folder+"/extensions")
	}
	return files
}

func (f Files) readAll(dir, pattern string) {
	if !strings.Contains(pattern, "*") {
		f.read(dir, pattern)
		return
	}
	names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
	if len(names) > maxMatches {
		f[pattern] = File{Err: hint.Errorf("%s: more than %d files", filepath.Join(dir, pattern), maxMatches).Try("combine them")}
		return
	}
	for _, name := range names {
		f.read(dir, name)
	}
}

// Commands returns the files of the custom commands in a folder within dir.
func Commands(dir, folder string) Files {
	files := Files{}
	files.readTree(dir, folder, isCommand)
	return files
}

func isCommand(name string) bool { return path.Ext(name) == ".toml" || path.Ext(name) == ".md" }

// isScript leaves out only what running a hook elsewhere may leave behind.
func isScript(name string) bool { return path.Ext(name) != ".log" }

// readHooks also reads what a sandbox can run and [Files.read] refuses: a large file, and one of the
// project's behind an absolute symlink. Those are counted apart, so that the names stay the ones
// to which the first release bound trust.
func (f Files) readHooks(dir, folder string) {
	f.readTree(dir, folder, isScript)
	room := int64(maxLargeBytes)
	for _, name := range f.Names() {
		if f[name].Err == nil || !strings.HasPrefix(name, folder+"/") {
			continue
		}
		target := paths.Real(filepath.Join(dir, name))
		inside, within := strings.CutPrefix(target, dir+string(filepath.Separator))
		switch info, err := os.Lstat(target); {
		case !within || err != nil || !info.Mode().IsRegular():
		case info.Size() > room:
			f[name] = File{Err: fmt.Errorf("only %d MiB of such files are read", maxLargeBytes>>20)}
		default:
			data, err := untrusted.ReadFile(dir, inside, info.Size())
			f[name], room = File{data, err}, room-info.Size()
		}
	}
}

func isHook(name string) bool {
	return slices.ContainsFunc(rules.InSettings("hooks/"), func(folder string) bool { return strings.HasPrefix(name, folder) })
}

func (f Files) readTree(dir, folder string, wanted func(name string) bool) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	if info, err := root.Stat(folder); err != nil || !info.IsDir() {
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			f[folder] = File{Err: err}
		}
		return
	}
	entries, size := 0, 0
	err = fs.WalkDir(root.FS(), folder, func(name string, e fs.DirEntry, err error) error {
		if entries++; err != nil {
			return err
		}
		if !e.IsDir() && wanted(name) {
			f.read(dir, name)
			size += len(f[name].Data)
		}
		if entries > maxTreeFiles || size > maxTreeBytes {
			return ErrTooMuch
		}
		return nil
	})
	if err != nil {
		f[folder] = File{Err: err}
	}
}

func (f Files) read(dir, name string) {
	data, err := untrusted.ReadFile(dir, name, MaxFileBytes)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		f[name] = File{data, err}
	}
}

// Manifests are the names of the file that describes an extension, strongest first.
var Manifests = []string{"iflow-extension.json", "gemini-extension.json"}

// ExtensionHooks is the file that lists an extension's hooks.
const ExtensionHooks = "hooks/hooks.json"

// Extension returns the files that the host obeys in an extension's folder.
func Extension(dir string) Files {
	files := Files{}
	files.readExtension(dir, ".")
	return files
}

func (f Files) readExtension(dir, folder string) {
	for _, name := range slices.Concat(Manifests, []string{ExtensionHooks, ".env"}) {
		f.read(dir, path.Join(folder, name))
	}
	policies := path.Join(folder, "policies")
	f.readTree(dir, policies, func(name string) bool { return path.Dir(name) == policies && path.Ext(name) == ".toml" })
	f.readTree(dir, path.Join(folder, "commands"), isCommand)
}

// maxExtensions bounds the extensions in a project's folder.
const maxExtensions = 16

// readExtensions reads those that a project keeps in a folder.
func (f Files) readExtensions(dir, folder string) {
	names, _ := fs.Glob(os.DirFS(dir), folder+"/*") // the pattern is well formed
	for i, name := range names {
		if i == maxExtensions {
			f[name+"/"+Manifests[0]] = File{Err: fmt.Errorf("%s: only the first %d extensions are read", filepath.Join(dir, folder), maxExtensions)}
			return
		}
		f.readExtension(dir, name)
	}
}

// OfExtension reports whether one of a project's files belongs to an extension.
func OfExtension(name string) bool {
	parts := strings.SplitN(name, "/", 4)
	return len(parts) == 4 && parts[1] == "extensions"
}

// Extensions returns the files of each of a project's extensions, by its folder.
func (f Files) Extensions() map[string]Files {
	byFolder := map[string]Files{}
	for name, file := range f {
		if !OfExtension(name) {
			continue
		}
		parts := strings.SplitN(name, "/", 4)
		folder := path.Join(parts[:3]...)
		if byFolder[folder] == nil {
			byFolder[folder] = Files{}
		}
		byFolder[folder][parts[3]] = file
	}
	return byFolder
}
