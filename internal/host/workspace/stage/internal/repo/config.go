package repo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage/internal/tree"
)

const (
	// MaxConfig bounds a file of settings.
	MaxConfig = 4 << 20
	// maxKeys bounds the settings that land at once, since git is run for each.
	maxKeys = 500
)

func (r *Repo) readConfig(t *tree.Tree, name string) (gitdir.Config, error) {
	text, err := r.read(t, name, MaxConfig)
	if err != nil {
		return nil, err
	}
	return gitdir.ParseConfig(r.name(name), text)
}

// key is a setting's name as "git config" takes it.
func key(e gitdir.Entry) string {
	return strings.Replace(e.Key(), ".*.", "."+e.Subsection+".", 1)
}

func byKey(config gitdir.Config) map[string]gitdir.Config {
	keys := map[string]gitdir.Config{}
	for _, e := range config {
		keys[key(e)] = append(keys[key(e)], e)
	}
	return keys
}

func sameValues(a, b gitdir.Config) bool {
	return slices.EqualFunc(a, b, func(a, b gitdir.Entry) bool { return a.Value == b.Value })
}

// settings is what is to be done about one file of them.
type settings struct {
	name string
	// stage is all that the stage's file says.
	stage gitdir.Config
	// keys land with their values in the stage, which may be none.
	keys []string
	// up is set if the user has changed the file.
	up bool
}

// formatKeys say how a repository is to be read, and are the user's once it exists.
var formatKeys = []string{"core.bare", "core.worktree", "extensions.objectformat"}

func (p *Plan) planConfig(file File) error {
	s := settings{name: file.Name, up: file.InFolder}
	users, usersErr := p.readConfig(p.Folder, file.Name)
	agents, err := p.readConfig(p.Stage, file.Name)
	if errors.Is(err, tree.ErrChanged) || errors.Is(usersErr, tree.ErrChanged) {
		return tree.ErrChanged
	}
	if s.stage = agents; err != nil || usersErr != nil {
		if s.stage = p.Base.Configs[file.Name]; file.InStage {
			p.refuse(file.Name, errors.Join(err, usersErr).Error())
		}
	}
	base, folder, stage := byKey(p.Base.Configs[file.Name]), byKey(users), byKey(s.stage)
	var held gitdir.Config
	var unset []string
	for _, name := range keysOf(base, stage) {
		was, now := base[name], stage[name]
		switch {
		case sameValues(was, now), sameValues(folder[name], now):
		case len(s.keys) < maxKeys && sameValues(folder[name], was) && p.mayLand(slices.Concat(was, now), now, folder):
			s.keys = append(s.keys, name)
		case now == nil:
			unset = append(unset, name)
		default:
			held = append(held, now...)
		}
	}
	if unset != nil {
		p.refuse(file.Name, "these settings stay: "+strings.Join(unset[:min(len(unset), 5)], ", "))
	}
	if held != nil {
		var keys []string
		for _, e := range held[:min(len(held), 5)] {
			keys = append(keys, key(e))
		}
		p.Refusals = append(p.Refusals, Refusal{p.name(file.Name), fmt.Sprintf("git would obey %s", strings.Join(keys, ", ")), held.Encode()})
	}
	p.configs = append(p.configs, s)
	return nil
}

// mayLand judges the change of one key, given its old and new entries together and the new alone.
func (p *Plan) mayLand(both, now gitdir.Config, folder map[string]gitdir.Config) bool {
	e := both[0]
	isUsers := func(section, name string) bool {
		address := section + "." + name + ".url"
		return folder[address] != nil && !p.Base.Added[address]
	}
	switch k := e.Key(); {
	case k == "extensions.refstorage", k == "core.repositoryformatversion" && now.Last(k) != "0" && now.Last(k) != "1":
		return false
	case k == "core.worktree" && strings.Contains(p.Dir, "/modules/"):
		return len(now) == 0 || len(now) == 1 && p.IsWorktree(now[0].Value)
	case slices.Contains(formatKeys, k) && p.Exists(p.Folder) && !p.Base.Made:
		return false
	case p.Base.Made:
	case k == "remote.*.url" || k == "remote.*.pushurl", k == "submodule.*.url" && now != nil:
		if isUsers(strings.ToLower(e.Section), e.Subsection) {
			return false // the next push or fetch would go elsewhere
		}
	case k == "branch.*.remote" || k == "branch.*.pushremote":
		if slices.ContainsFunc(now, func(e gitdir.Entry) bool { return e.Value != "." && !isUsers("remote", e.Value) }) {
			return false
		}
	}
	return !slices.ContainsFunc(both, func(e gitdir.Entry) bool { return !e.Harmless() })
}

// Keys returns the settings that land.
func (p *Plan) Keys() (keys []string) {
	for _, s := range p.configs {
		keys = append(keys, s.keys...)
	}
	return keys
}

// landConfig changes some keys of the user's file, and leaves the rest as they wrote it.
func (p *Plan) landConfig(ctx context.Context, s settings) error {
	if s.keys == nil {
		return nil
	}
	text, err := p.read(p.Folder, s.name, MaxConfig)
	if err != nil {
		return err
	}
	if worktree, _ := worktreeOf(s.name); p.Stage.At(p.name(worktree)).Kind == tree.Absent {
		return p.write(p.Folder, s.name, nil)
	}
	draft := p.Host.path("config-draft")
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	base, stage := byKey(p.Base.Configs[s.name]), byKey(s.stage)
	var added gitdir.Config
	for _, name := range s.keys {
		if added = append(added, stage[name]...); base[name] != nil {
			if _, err := p.git(ctx, "", "config", "--file", draft, "--unset-all", "--", name); err != nil {
				return err
			}
		}
	}
	if text, err = os.ReadFile(draft); err != nil {
		return err
	}
	return p.locked(p.Folder, []string{s.name}, func() error { return p.write(p.Folder, s.name, Appended(text, added.Encode())) })
}

// Appended returns a file of settings with more of them.
func Appended(text, more []byte) []byte {
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return append(append([]byte{}, text...), more...)
}

// raiseConfig gives the stage the user's file, without the credentials in it.
func (p *Plan) raiseConfig(s settings) error {
	if !s.up {
		return nil
	}
	text, err := p.read(p.Folder, s.name, MaxConfig)
	if errors.Is(err, tree.ErrChanged) {
		return err
	}
	if text != nil {
		text = append([]byte{}, gitdir.Scrubbed(text)...)
	}
	if err := p.locked(p.Stage, []string{s.name}, func() error { return p.write(p.Stage, s.name, text) }); err != nil {
		return err
	}
	p.Base.Configs[s.name], _ = gitdir.ParseConfig(s.name, text) // then none of it lands
	return nil
}
