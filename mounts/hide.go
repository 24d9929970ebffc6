package mounts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/words"
)

const (
	// maxCovers keeps an engine's command line, and its start, within bounds.
	maxCovers = 500
	// secretsVersion is the version of the record of a folder's secrets.
	secretsVersion = 1
)

// Secrets returns the host paths that [Plan] would hide.
func Secrets(request Request) (paths []string, err error) {
	p := &planner{Request: request, view: &View{}}
	inside, outside, err := p.secrets()
	for _, cover := range append(inside, outside...) {
		paths = append(paths, cover.path)
	}
	return paths, err
}

// hide covers the secrets in the workspace, and private paths in any mount.
func (p *planner) hide() error {
	covers, outside, err := p.secrets()
	if err != nil {
		return err
	}
	if len(covers) > maxCovers {
		return hint.Errorf("the workspace has %d secrets to hide, such as %s, and the limit is %d", len(covers), covers[len(covers)/2].path, maxCovers).
			Try("name their folder in tools.sandboxHiddenPaths to hide it whole, or pass --reveal FOLDER")
	}
	return p.cover(append(covers, outside...))
}

// secrets returns those that a search of the workspace finds, and those that are named.
func (p *planner) secrets() (searched, covers []overlay, err error) {
	expand := func(patterns []string) []string {
		patterns = slices.Clone(patterns)
		for i := range patterns {
			patterns[i] = paths.ExpandHome(patterns[i], p.Home)
		}
		return patterns
	}
	patterns := secrets.Patterns{Hidden: expand(p.Hidden), Revealed: expand(p.Revealed), Keys: p.Keys}
	if err := patterns.Validate(); err != nil {
		return nil, nil, err
	}

	for _, folder := range p.surveyed() {
		found, err := p.findSecrets(folder, patterns)
		if err != nil {
			return nil, nil, err
		}
		searched = append(searched, found...)
	}
	for why, named := range map[string][]string{"tools.sandboxHiddenPaths names it": patterns.Hidden, "it holds a key": patterns.Keys} {
		for _, path := range named {
			if filepath.IsAbs(path) && !paths.WithinAny(paths.Real(path), p.folders) {
				covers = append(covers, overlay{path: paths.Real(path), why: why})
			}
		}
	}
	homes := []string{p.Home}
	for _, base := range p.bases {
		homes = append(homes, spelledAs(p.Home, base.Source))
	}
	for _, home := range slices.Compact(slices.Sorted(slices.Values(homes))) {
		for _, name := range rules.SecretInHome {
			covers = append(covers, overlay{path: paths.Real(filepath.Join(home, name)), why: "it holds credentials"})
		}
	}
	for _, path := range p.Private {
		covers = append(covers, overlay{path: paths.Real(path), why: "it holds iflow's records"})
	}
	return searched, covers, nil
}

func (p *planner) findSecrets(folder *survey.Folder, patterns secrets.Patterns) (covers []overlay, err error) {
	record := filepath.Join(p.Records, "secrets-"+state.Hash(folder.Path)[:12]+".json")
	earlier, err := state.Load[[]secrets.Secret](record, secretsVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	found := secrets.Find(folder, patterns, earlier)
	if !slices.Equal(found.Secrets, earlier) {
		if err := state.Save(record, secretsVersion, found.Secrets); err != nil {
			return nil, err
		}
	}

	for _, problem := range found.Problems {
		p.warn("%v; tracked files that look like secrets are hidden too, and a commit would record them as empty", problem)
	}
	for _, file := range p.Keys {
		covered := func(c secrets.Cover) bool { return paths.Within(file, folder.Abs(c.Name)) }
		if paths.Within(file, folder.Path) && !slices.ContainsFunc(found.Covers, covered) {
			p.warn("the sandbox can read the model key in %s, which is tracked or revealed\nhint: keep the key in ~/.iflow/settings.json", file)
		}
	}
	if len(found.Exposed) > 0 {
		p.warn("git tracks what looks like secrets, so the sandbox can read them: %s\n"+
			"hint: untrack them, or pass --reveal PATTERN if they are harmless", words.Few(found.Exposed, 3))
	}
	for _, cover := range found.Covers {
		if cover.Tracked {
			p.warn("%s is hidden, but git tracks it: its history is readable, and a commit would record it as empty", cover.Name)
		}
		covers = append(covers, overlay{path: folder.Abs(cover.Name), why: cover.Why})
	}
	for _, name := range folder.Sockets {
		if !slices.ContainsFunc(found.Covers, func(c secrets.Cover) bool { return c.Name == name }) {
			p.warn("the sandbox can talk to whatever listens on the socket %s\nhint: delete it, or name it in tools.sandboxHiddenPaths", folder.Abs(name))
		}
	}
	return covers, nil
}

// cover lays an empty file or folder over each path. A device would break "git add".
func (p *planner) cover(covers []overlay) error {
	emptyFile, err := p.standIn("empty", nil)
	if err != nil {
		return err
	}
	emptyDir := filepath.Join(p.Scratch, "empty.d")
	if err := errors.Join(os.MkdirAll(emptyDir, 0o755), os.Chmod(emptyDir, 0o755)); err != nil {
		return err
	}
	for _, o := range covers {
		o.role, o.standIn = Hidden, emptyFile
		if info, err := os.Stat(o.path); err == nil && info.IsDir() {
			if o.standIn, err = p.withMountPoints(o.path, emptyDir); err != nil {
				return err
			}
		}
		p.lay(o)
	}
	return nil
}

// withMountPoints returns the cover of a folder. That is empty, unless a folder
// beneath it is shared, which could not be mounted in a read-only one.
func (p *planner) withMountPoints(hidden, empty string) (cover string, err error) {
	cover = empty
	for _, base := range p.bases {
		if base.Role != Shared || base.Source == hidden || !paths.Within(base.Source, hidden) {
			continue
		}
		if info, err := os.Stat(base.Source); err != nil || !info.IsDir() {
			continue
		}
		cover = filepath.Join(p.Scratch, "cover-"+state.Hash(hidden)[:12]+".d")
		point := cover + strings.TrimPrefix(base.Source, hidden)
		err = errors.Join(err, os.MkdirAll(point, 0o755))
		for ; paths.Within(point, cover); point = filepath.Dir(point) {
			err = errors.Join(err, os.Chmod(point, 0o755)) // whatever the umask
		}
	}
	return cover, err
}
