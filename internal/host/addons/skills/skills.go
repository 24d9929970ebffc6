// Package skills reads skills, as the Agent Skills standard has them: folders of
// instructions, which the model loads when it needs them. [Parse] is the place to begin.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/addons/matter"
	"iflow/internal/host/policy"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
)

// File is the one that makes a folder a skill.
const File = "SKILL.md"

const (
	maxBodyBytes = 128 << 10
	// maxEntries bounds the search of a skill's folder, and maxListed what the model is told of.
	maxEntries = 5000
	maxListed  = 100
)

var (
	heeded = []string{"name", "description", "when-to-use", "allowed-tools", "disable-model-invocation", "user-invocable"}
	// ignored are those of other programs that would change what a skill does.
	ignored = []string{"disallowed-tools", "model", "effort", "context", "agent", "background", "hooks", "paths", "shell", "arguments"}
)

// Skill is one that has been read. Its text is not safe to show as it is.
type Skill struct {
	Name, Description string
	// Origin is its [File].
	Origin string
	// Body is the instructions.
	Body string
	// Allowed are entries of a tool list, which need no approval when the user calls it.
	Allowed []string
	// ForModel and ForUser say who may call it.
	ForModel, ForUser bool
	// Ignored are the keys that it has, and that have no effect.
	Ignored []string
}

// Dir returns the skill's folder.
func (s Skill) Dir() string { return filepath.Dir(s.Origin) }

// Parse reads the [File] at origin. The warnings are of lines that it has passed over.
func Parse(origin string, data []byte) (s Skill, warnings []error, err error) {
	text, err := matter.Decode(data)
	if err != nil {
		return s, nil, err
	}
	doc, err := matter.Parse(text, slices.Concat(heeded, ignored, []string{"license", "compatibility", "metadata", "version", "argument-hint"}))
	if err != nil && !errors.Is(err, matter.ErrNone) {
		return s, nil, err
	}
	s = Skill{Origin: origin, Body: strings.TrimSpace(doc.Body)}
	s.Name = matter.Name(cmp.Or(doc.Get("name").Text(), filepath.Base(s.Dir())))
	opening, _, _ := strings.Cut(s.Body, "\n\n")
	s.Description = matter.Summary(cmp.Or(doc.Get("description").Text(), strings.TrimLeft(opening, "# ")) + " " + doc.Get("when-to-use").Text())
	switch {
	case s.Name == "":
		return s, nil, hint.Errorf("its name has no letter or digit").Try("give it one such as release-notes")
	case s.Body == "":
		return s, nil, hint.Errorf("it has no instructions").Try("write them after the front matter")
	case len(s.Body) > maxBodyBytes:
		return s, nil, hint.Errorf("its instructions are longer than %d KiB", maxBodyBytes>>10).Try("move some to other files in its folder")
	}
	for _, entry := range doc.Get("allowed-tools").List() {
		s.Allowed = append(s.Allowed, policy.Translate(entry)...)
	}
	// A switch that cannot be read keeps the skill from the model.
	hidden, unclear := doc.Get("disable-model-invocation").Bool(false)
	s.ForModel = !hidden && unclear == nil
	s.ForUser, err = doc.Get("user-invocable").Bool(true)
	for _, f := range doc.Fields {
		if matter.Among(f.Key, ignored) {
			s.Ignored = append(s.Ignored, f.Key)
		}
	}
	return s, slices.DeleteFunc(append(doc.Doubts(heeded), unclear, err), func(err error) bool { return err == nil }), nil
}

// Contents are the other files in a skill's folder, by their slash-separated names.
type Contents struct {
	Files, Secrets []string
}

// Contents lists them. It leaves out dependencies, and takes a repository's records for a secret.
func (s Skill) Contents() (c Contents, err error) {
	entries := 0
	err = fs.WalkDir(os.DirFS(s.Dir()), ".", func(name string, e fs.DirEntry, err error) error {
		if entries++; entries > maxEntries {
			return fmt.Errorf("it has more than %d files", maxEntries)
		}
		_, secret := rules.Secret(name)
		switch {
		case err != nil:
			return err
		case e.IsDir() && name != "." && rules.Rebuildable(name, func(marker string) bool { return exists(filepath.Join(s.Dir(), marker)) }):
			return fs.SkipDir
		case e.IsDir() && path.Base(name) == ".git":
			c.Secrets = append(c.Secrets, name)
			return fs.SkipDir
		case e.IsDir(), name == File:
		case secret:
			c.Secrets = append(c.Secrets, name)
		default:
			c.Files = append(c.Files, name)
		}
		return nil
	})
	return c, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Place is where the sandbox has a skill's folder and the project.
type Place struct{ Dir, Project string }

// Instructions returns the body with the folders filled in, and then says what else the skill has.
func (s Skill) Instructions(at Place) (body, files string) {
	body = strings.NewReplacer("${CLAUDE_SKILL_DIR}", at.Dir, "{baseDir}", at.Dir, "${CLAUDE_PROJECT_DIR}", at.Project).Replace(s.Body)
	contents, _ := s.Contents() // as far as they can be listed
	listed := contents.Files[:min(len(contents.Files), maxListed)]
	if len(listed) == 0 {
		return body, ""
	}
	if more := len(contents.Files) - len(listed); more > 0 {
		listed = append(slices.Clip(listed), fmt.Sprintf("and %d more", more))
	}
	return body, fmt.Sprintf("\n\nThe skill's relative paths start in %q, which is read-only and holds: %s", at.Dir, strings.Join(listed, ", "))
}
