package mounts

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// maxIncluded is how many folders may join the working directory.
const maxIncluded = 5

// Folders checks the working directory and the folders included beside it, and
// returns their real paths. A folder that takes in home is refused unless
// allowHome is set, and the root always is.
func Folders(dir string, included []string, home string, allowHome bool) ([]string, error) {
	var folders []string
	for _, name := range append([]string{dir}, included...) {
		folder := paths.From(dir, paths.ExpandHome(name, home))
		info, err := os.Stat(folder)
		folder = paths.Real(folder)
		switch {
		case err != nil:
			return nil, hint.Errorf("workspace folder %q: %w", name, errors.Unwrap(err)).Try("correct it in --include-directories, --add-dir or the settings")
		case !info.IsDir():
			return nil, hint.Errorf("workspace folder %q is a file", name).Try("share a single file with SANDBOX_MOUNTS")
		case folder == filepath.Dir(folder):
			return nil, hint.Errorf("workspace folder %q is the whole file system", name).Try("start iflow in the project's folder")
		case paths.Within(spelledAs(home, folder), folder) && !allowHome:
			return nil, hint.Errorf("workspace folder %q takes in your home folder, with its keys and start-up files", name).
				Try("start iflow in the project's folder, or pass --allow-home")
		case len(folders) > 0 && paths.Within(paths.From(folders[0], name), folders[0]) && name[0] != '~' && !paths.Within(folder, folders[0]):
			// A sandbox could have put that symlink there.
			return nil, hint.Errorf("workspace folder %q: a symlink leads outside the workspace, to %s", name, folder).Try("name %s itself if you mean it", folder)
		case !slices.Contains(folders, folder):
			folders = append(folders, folder)
		}
	}
	if len(folders) > 1+maxIncluded {
		return nil, hint.Errorf("%d folders are included, and the limit is %d", len(folders)-1, maxIncluded).
			Try("include their parent, or use SANDBOX_MOUNTS")
	}
	return folders, nil
}

// spelledAs returns the path of the home folder by way of a folder that takes it
// in under another name, as /users is /Users where case is folded.
func spelledAs(home, folder string) string {
	for above := home; above != filepath.Dir(above); above = filepath.Dir(above) {
		if paths.Same(above, folder) {
			return folder + home[len(above):]
		}
	}
	return home
}
