package trust

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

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

// readExtensions reads those that a project keeps in a folder.
func (f Files) readExtensions(dir, folder string) {
	const most = 16
	names, _ := fs.Glob(os.DirFS(dir), folder+"/*") // the pattern is well formed
	for i, name := range names {
		if i == most {
			f[name+"/"+Manifests[0]] = File{Err: fmt.Errorf("%s: only the first %d extensions are read", filepath.Join(dir, folder), most)}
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
