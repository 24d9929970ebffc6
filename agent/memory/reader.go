package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

const maxProblems = 20

var (
	errBinary = errors.New("it is not text")
	errNoRoom = errors.New("there is no room for it")
)

// Reader collects files, in order.
type Reader struct {
	Found
	// Limit bounds the bytes that are read in all.
	Limit int
	// Admit, if set, may refuse a file, by its path without symlinks.
	Admit func(path string) error

	tuning  chat.Tuning
	used    int
	imports int
}

// Add reads a context file, unless it is absent, empty or the same as an earlier
// one. Neither a symlink nor an import leads out of root.
func (r *Reader) Add(root, path string) {
	text, err := r.read(root, path)
	if err == nil {
		text = r.expand(root, text, []string{paths.Real(path)})
	}
	switch {
	case absent(err):
	case err != nil:
		r.problem("%s is left out: %v", path, err)
	case strings.TrimSpace(text) != "" && !slices.ContainsFunc(r.Files, func(f File) bool { return f.Text == text }):
		r.Files = append(r.Files, File{path, text})
	}
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// read returns the text of a file within root, and counts it against the limit.
func (r *Reader) read(root, path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	root = paths.Real(root)
	if !paths.Within(target, root) {
		return "", fmt.Errorf("it lies outside %s", root)
	}
	if r.Admit != nil {
		if err := r.Admit(target); err != nil {
			return "", err
		}
	}
	name, _ := filepath.Rel(root, target) // it lies within
	data, err := untrusted.ReadFile(root, name, MaxBytes)
	if err != nil {
		return "", err
	}
	text := untrusted.Text(data)
	switch {
	case strings.ContainsRune(text, 0):
		return "", errBinary
	case r.used+len(text)+len(path) > r.Limit:
		return "", fmt.Errorf("%w within the limit of %d KiB", errNoRoom, r.Limit>>10)
	}
	r.used += len(text) + len(path)
	return text, nil
}

func (r *Reader) problem(format string, args ...any) {
	switch text := fmt.Sprintf(format, args...); {
	case slices.Contains(r.Problems, text):
	case len(r.Problems) < maxProblems:
		r.Problems = append(r.Problems, text)
	case len(r.Problems) == maxProblems:
		r.Problems = append(r.Problems, fmt.Sprintf("further files have problems too, and only the first %d are named", maxProblems))
	}
}

const (
	maxImportDepth = 5
	maxImports     = 500
)

var mention = lazy.Regexp(`(?:^|\s)(@[./\pL]\S*)`)

// expand puts each import in its place. Chain is the files that led here, this one last.
func (r *Reader) expand(root, text string, chain []string) string {
	var out strings.Builder
	importer, done := chain[len(chain)-1], 0
	if strings.ContainsRune(text, utf8.RuneError) {
		r.problem("%s has characters that cannot be read\nhint: save it as UTF-8", importer)
	}
	for _, at := range mentions(text) {
		name := strings.TrimRight(text[at.start+1:at.end], ".,;:!?)")
		path := paths.Real(paths.From(filepath.Dir(importer), name))
		// @alice and @types/node are prose.
		if info, err := os.Stat(path); (err != nil || info.IsDir()) && !strings.HasPrefix(name, "./") && filepath.Ext(name) != ".md" {
			continue
		}
		imported, err := r.readImport(root, path, chain)
		if err != nil {
			r.problem("%s: @%s is not imported: %v", importer, name, err)
			continue
		}
		fmt.Fprintf(&out, "%s\n<!-- imported from %s -->\n%s\n<!-- end of %[2]s -->\n", text[done:at.start], name, strings.Trim(imported, "\n"))
		done = at.start + 1 + len(name)
	}
	return out.String() + text[done:]
}

func (r *Reader) readImport(root, path string, chain []string) (string, error) {
	switch r.imports++; {
	case !paths.Within(path, paths.Real(root)): // where the sandbox would see no file at all
		return "", fmt.Errorf("it lies outside %s", root)
	case slices.Contains(chain, path):
		return "", errors.New("that would be a cycle")
	case len(chain) > maxImportDepth:
		return "", fmt.Errorf("imports go %d deep at most", maxImportDepth)
	case r.imports > maxImports:
		return "", fmt.Errorf("the limit is %d imports", maxImports)
	}
	text, err := r.read(root, path)
	if absent(err) {
		return "", errors.New("there is no such file")
	}
	return r.expand(root, text, append(slices.Clip(chain), path)), err
}

type span struct{ start, end int }

// mentions finds each @word that is in prose, and not in code or a comment.
func mentions(text string) (found []span) {
	matches := mention().FindAllStringSubmatchIndex(text, -1)
	if matches == nil {
		return nil
	}
	prose := make([]bool, len(text))
	_ = ast.Walk(parser.New().Parse([]byte(text)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if t, ok := n.(*ast.Text); ok && entering && !t.Value.IsOwned() {
			for i := t.Value.Index().Start; i < t.Value.Index().Stop; i++ {
				prose[i] = true
			}
		}
		return ast.WalkContinue, nil
	})
	for _, m := range matches {
		if prose[m[2]] {
			found = append(found, span{m[2], m[3]})
		}
	}
	return found
}
