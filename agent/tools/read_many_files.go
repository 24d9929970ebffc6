package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
)

// maxManyBytes is where read_many_files stops. With the omissions it fits in a result.
const maxManyBytes = 200 << 10

// bulky is what useDefaultExcludes leaves out.
var bulky = []string{
	"node_modules", "vendor", "dist", "__pycache__", ".venv", ".env",
	"*.min.{js,css}", "*.map", "*.lock", "package-lock.json", "pnpm-lock.yaml", "go.sum",
}

type readManyFiles struct {
	Include         []string  `name:"include,paths" required:"true" doc:"Files, directories and globs."`
	Exclude         []string  `name:"exclude" doc:"Globs for files to leave out."`
	Recursive       bool      `name:"recursive" default:"true" doc:"Read the subdirectories of a named directory too."`
	DefaultExcludes bool      `name:"useDefaultExcludes,use_default_excludes" default:"true" doc:"Leave out dependencies, lock files and minified code."`
	Filtering       filtering `name:"file_filtering_options" doc:"Which ignore files count."`

	// Paths was once given beside Include.
	Paths []string `name:"paths"`
}

func (r readManyFiles) patterns() []string {
	if slices.Equal(r.Paths, r.Include) {
		return r.Include
	}
	return slices.Concat(r.Paths, r.Include)
}

func (r readManyFiles) subject() string { return strings.Join(r.patterns(), ", ") }

func (r readManyFiles) validate() error {
	if len(r.patterns()) == 0 {
		return errors.New("include names nothing")
	}
	_, err := compileFilters(r.Exclude...)
	return err
}

func (r readManyFiles) run(ctx context.Context, s *Set) (chat.Result, error) {
	var all bundle
	var missed omissions
	seen := map[string]bool{}
	for _, pattern := range r.patterns() {
		files, named, err := r.expand(ctx, s, pattern, &missed)
		if err != nil {
			missed.add(err)
		}
		for _, f := range files {
			if seen[f.name] || ctx.Err() != nil {
				continue
			}
			seen[f.name] = true
			err := all.add(f.name, named, func() (chat.Result, error) {
				return readFile{Path: f.name}.read(s, s.filter(r.Filtering))
			})
			if err != nil {
				missed.add(err)
			}
		}
	}
	result := chat.Result{Text: joinLines(all.text.String(), missed.String()), Images: all.images}
	if all.text.Len() == 0 && ctx.Err() == nil {
		return result, errors.New("no file was read")
	}
	return result, ctx.Err()
}

// expand returns the files that a pattern stands for, and whether it names one outright.
func (r readManyFiles) expand(ctx context.Context, s *Set, pattern string, missed *omissions) (files []foundFile, named bool, err error) {
	p, err := s.workspace.Open(pattern)
	if err != nil {
		return nil, false, err
	}
	defer p.Close()
	dir, wanted := "", pattern
	switch info, err := p.Stat(); {
	case err != nil: // a glob, then
	case !info.IsDir():
		return []foundFile{{name: p.Name}}, true, nil
	case r.Recursive:
		dir, wanted = p.Abs, "**"
	default:
		dir, wanted = p.Abs, "*"
	}
	sel, err := selectGlob(dir, wanted, false, r.Filtering)
	if err != nil {
		return nil, false, err
	}
	if r.DefaultExcludes {
		sel.exclude, _ = compileFilters(bulky...)
	}
	if files, err = s.find(ctx, sel, missed); err != nil {
		return nil, false, err
	}
	// These are relative to the working directory, not to where the walk began.
	exclude, err := compileFilters(r.Exclude...)
	files = slices.DeleteFunc(files, func(f foundFile) bool { return matchesAny(exclude, f.name) })
	if len(files) == 0 {
		err = fmt.Errorf("%s: matches no file that is not ignored or excluded", pattern)
	}
	return files, false, err
}

// bundle is as many files as fit in one result.
type bundle struct {
	text       strings.Builder
	images     []chat.Image
	imageBytes int
	full       bool
}

// add reads a file if there is room for it. An image must have been named outright.
func (b *bundle) add(name string, named bool, read func() (chat.Result, error)) error {
	noRoom := fmt.Errorf("%s: no room in this result; ask for it in another call", name)
	if b.full {
		return noRoom
	}
	file, err := read()
	if err != nil {
		return err
	}
	if b.full = b.text.Len()+len(file.Text) > maxManyBytes; b.full {
		return noRoom
	}
	for _, image := range file.Images {
		if !named {
			return fmt.Errorf("%s: an image or a PDF; name it outright to see it", name)
		}
		if b.imageBytes > 0 && b.imageBytes+len(image.Data) > maxImageBytes {
			return noRoom
		}
		b.images, b.imageBytes = append(b.images, image), b.imageBytes+len(image.Data)
	}
	fmt.Fprintf(&b.text, "--- %s ---\n%s\n", name, strings.TrimSuffix(file.Text, "\n"))
	return nil
}
