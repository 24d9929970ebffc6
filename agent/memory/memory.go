// Package memory reads the files that the model is given unasked: context files
// with their imports, and the files that a command or --all-files names.
//
// [Recall] is the place to begin. It runs inside the sandbox, so it sees no more
// than a tool would. The host uses a [Reader] for the few files above the workspace.
//
// Other modules can use [Reader], [Join] and [Append]. [Recall] is for iflow alone,
// since it takes an internal type.
package memory

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"iflow/internal/shared/chat"
)

// MaxBytes bounds the text of one [Found].
const MaxBytes = 1 << 20

// Query says what to read. Its folders are absolute.
type Query struct {
	// Names are those of context files. They are looked for in each of Dirs, and
	// breadth first below it, in at most MaxDirs folders.
	Names   []string `json:"names,omitempty"`
	Dirs    []string `json:"dirs,omitempty"`
	MaxDirs int      `json:"maxDirs,omitempty"`
	// Named are context files that come before those.
	Named []Named `json:"named,omitempty"`
	// Whole is a file or folder of the workspace, read as it is.
	Whole string `json:"whole,omitempty"`
	// Limit bounds the bytes of all the files together.
	Limit int `json:"limit"`
}

// Named is a context file with the folder that its imports must stay in.
type Named struct {
	Root string `json:"root"`
	Path string `json:"path"`
}

// File is the text of one file, with its imports in place.
type File struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Found is what was read, and a line on each thing that was passed over.
type Found struct {
	Files    []File   `json:"files,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

// Recall answers a query. It fails only if Whole cannot be read, or ctx ends.
func Recall(ctx context.Context, setting chat.Setting, query Query) (Found, error) {
	r := &Reader{Limit: min(query.Limit, MaxBytes), tuning: setting.Tuning}
	for _, file := range query.Named {
		r.Add(file.Root, file.Path)
	}
	for _, dir := range query.Dirs {
		r.discover(ctx, dir, query.Names, query.MaxDirs)
	}
	if query.Whole != "" {
		if err := r.addWhole(ctx, append([]string{setting.Dir}, setting.OtherDirs...), query.Whole); err != nil {
			return Found{}, err
		}
	}
	return r.Found, ctx.Err()
}

// Join marks each file with its origin, which is shortened if it lies in dir.
func Join(files []File, dir string) string {
	var b strings.Builder
	for _, f := range files {
		name := strings.TrimPrefix(f.Path, dir+string(filepath.Separator))
		fmt.Fprintf(&b, "--- From %q ---\n%s\n--- End of %[1]q ---\n", name, strings.Trim(f.Text, "\n"))
	}
	return b.String()
}
