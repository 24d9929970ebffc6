package audit

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// fingerprints has an entry for each path that makes the host run or obey something.
type fingerprints map[string]fingerprint

// fingerprint is the state of one such path.
type fingerprint struct {
	Kind kind `json:"kind"`
	// Digests stand for its dangerous parts. Losing one is harmless.
	Digests []string `json:"digests"`
}

// kind is what a watched path is. The values are stored, and shown to people.
type kind string

const (
	hook      kind = "a git hook"
	config    kind = "git configuration that can run a program"
	script    kind = "a script that git's configuration runs"
	commonDir kind = "a pointer to other git configuration and hooks"
	pointer   kind = "a pointer to a repository that may have hooks"
	symlink   kind = "a symlink in place of git's or iflow's own files"
	settings  kind = "settings for iflow"
	foreign   kind = "what another agent would obey"
)

func digest[T any](value T) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", value)))
}

// digestFile also gives a file that cannot be read a digest, which differs from
// that of any that can.
func digestFile(path string) string {
	const maxHook = 64 << 20
	content, err := untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), maxHook)
	return fmt.Sprintf("%x %t", sha256.Sum256(content), err == nil)
}

// read notes the known places as they are now.
func (a *Audit) read() fingerprints {
	r := reader{baseline: &a.baseline, fingerprints: fingerprints{}, seen: map[string]bool{}}
	for _, folder := range r.Folders {
		for _, name := range rules.SettingsFolders {
			if path := filepath.Join(folder, name); r.open(path) != nil {
				r.fingerprints[path] = fingerprint{settings, []string{"present"}}
			}
		}
		for _, name := range rules.AgentSettings {
			if r.Agents {
				r.readAgentSettings(filepath.Join(folder, name))
			}
		}
	}
	for _, path := range a.settings {
		r.readSettings(path)
	}
	for _, entry := range a.gits {
		r.readRepo(entry)
	}
	for _, file := range r.Referenced {
		r.readObeyed(file)
	}
	return r.fingerprints
}

type reader struct {
	*baseline
	fingerprints fingerprints
	seen         map[string]bool
}

// open describes a path that exists and that the sandbox could have changed. If
// the way there leads through a symlink, it notes that instead.
func (r reader) open(path string) fs.FileInfo {
	if !paths.WithinAny(path, r.Writable) || paths.WithinAny(path, r.Pinned) {
		return nil
	}
	link := ""
	for above := path; !slices.Contains(r.Writable, above); above = filepath.Dir(above) {
		if info, err := os.Lstat(above); err == nil && info.Mode().Type() == fs.ModeSymlink {
			link = above
		}
	}
	if link != "" {
		target, _ := os.Readlink(link)
		r.fingerprints[link] = fingerprint{symlink, []string{digest(target + "\x00" + paths.Real(link))}}
		return nil
	}
	info, _ := os.Lstat(path)
	return info
}

// readSettings notes a file that an agent would obey if it started in that folder,
// which trust in the one above covers too.
func (r reader) readSettings(path string) {
	name := filepath.ToSlash(strings.TrimPrefix(path, r.top(path)))
	var what kind
	if _, ours := rules.SettingsFolder(name); ours {
		what = settings
	} else if _, theirs := rules.ObeyedByAgent(name); theirs {
		what = foreign
	} else {
		what = r.configures(path)
	}
	if what != "" && (what != foreign || r.Agents) && r.open(path) != nil {
		r.fingerprints[path] = fingerprint{what, []string{digestFile(path)}}
	}
}

// readAgentSettings notes one of [rules.AgentSettings], or if that is a folder, each entry of it.
func (r reader) readAgentSettings(path string) {
	info := r.open(path)
	if info == nil {
		return
	} else if !info.IsDir() {
		r.readSettings(path)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		r.fingerprints[path] = fingerprint{foreign, []string{"closed"}}
	}
	for _, entry := range entries {
		if inner := filepath.Join(path, entry.Name()); !entry.IsDir() {
			r.readSettings(inner)
		} else if entry.Name() != rules.AgentWorktrees {
			r.fingerprints[inner] = fingerprint{foreign, []string{"present"}}
		}
	}
}

// configures says whose an env file is, if it sets a variable that an agent obeys, or
// one that iflow's settings beside it mention.
func (r reader) configures(env string) kind {
	read := func(name string) []byte {
		path := paths.Real(filepath.Join(filepath.Dir(env), name))
		content, _ := untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), trust.MaxFileBytes) // nor could iflow
		return content
	}
	variables := slices.Clone(r.Variables)
	for _, name := range rules.InSettings("settings.json") {
		if variables != nil { // the first release's fingerprints knew of no mentions
			variables = append(variables, rules.Mentioned(string(read(name)))...)
		}
	}
	switch content := read(filepath.Base(env)); {
	case variables.SetIn(content):
		return settings
	case rules.AgentVariables.SetIn(content):
		return foreign
	}
	return ""
}

// top returns the writable folder that holds a path, if any.
func (b *baseline) top(path string) string {
	if i := slices.IndexFunc(b.Writable, func(dir string) bool { return paths.Within(path, dir) }); i >= 0 {
		return b.Writable[i]
	}
	return ""
}

func (r reader) readRepo(entry string) {
	repo, ok := gitdir.Open(entry)
	if info := r.open(entry); info != nil && !info.IsDir() {
		r.fingerprints[entry] = fingerprint{pointer, []string{digest(repo), digestFile(entry)}}
	}
	if !ok {
		return
	}
	for _, top := range []string{repo.Dir, repo.Common} {
		if r.seen[top] || !paths.WithinAny(top, r.Writable) {
			continue
		}
		dirs, links := gitdir.Family(top)
		for _, link := range links {
			r.open(link)
		}
		for _, dir := range dirs {
			r.seen[dir] = true
			for _, file := range gitdir.ObeyedIn(dir) {
				r.readObeyed(file)
			}
		}
	}
}

func (r reader) readObeyed(file gitdir.Obeyed) {
	path := file.Path
	if r.open(path) == nil {
		return
	}
	switch file.Kind {
	case gitdir.Settings:
		if digests := dangers(path); digests != nil {
			r.fingerprints[path] = fingerprint{config, digests}
		}
	case gitdir.CommonDir:
		if repo, _ := gitdir.Open(filepath.Dir(path)); !repo.Linked() {
			r.fingerprints[path] = fingerprint{commonDir, []string{digestFile(path)}}
		}
	case gitdir.Script:
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			r.fingerprints[path] = fingerprint{script, []string{digestFile(path)}}
		}
	case gitdir.Hooks:
		entries, err := os.ReadDir(path)
		if err != nil {
			r.fingerprints[path] = fingerprint{hook, []string{digestFile(path)}}
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasSuffix(entry.Name(), ".sample") {
				r.readObeyed(gitdir.Obeyed{Path: filepath.Join(path, entry.Name()), Kind: gitdir.Hooks})
			}
		}
	}
}

// dangers returns a digest for each entry of a configuration that is not harmless.
func dangers(path string) (digests []string) {
	entries, err := gitdir.ReadConfig(path)
	if err != nil {
		return []string{digestFile(path)}
	}
	for _, entry := range entries {
		if !entry.Harmless() && !namesOwnWorktree(path, entry) {
			digests = append(digests, digest(entry))
		}
	}
	return digests
}

// namesOwnWorktree recognizes the core.worktree that git gives a submodule.
func namesOwnWorktree(configFile string, entry gitdir.Entry) bool {
	dir := filepath.Dir(configFile)
	repo, _ := gitdir.Open(filepath.Join(paths.From(dir, entry.Value), ".git"))
	return entry.Key() == "core.worktree" && repo.Dir == dir
}

// judge says what is wrong with a watched path, if anything.
func (a *Audit) judge(path string, now fingerprints) kind {
	m, known := now[path], a.baseline.Fingerprints[path].Digests
	if !slices.ContainsFunc(m.Digests, func(d string) bool { return !slices.Contains(known, d) }) {
		return ""
	}
	if m.Kind != pointer {
		return m.Kind
	}

	// A new worktree or submodule is in order. A new way into hooks that came with
	// the project, or into a place that is not audited, is not.
	repo, _ := gitdir.Open(path)
	if !paths.WithinAny(repo.Dir, a.baseline.Writable) || !paths.WithinAny(repo.Common, a.baseline.Writable) {
		return pointer
	}
	for _, folder := range a.baseline.Folders {
		if own, _ := gitdir.Open(filepath.Join(folder, ".git")); own.Common == repo.Common && filepath.Dir(path) != folder {
			return ""
		}
	}
	for watched := range a.baseline.Fingerprints {
		if paths.Within(watched, repo.Common) {
			return pointer
		}
	}
	if slices.ContainsFunc(a.baseline.Pinned, func(p string) bool { return paths.Within(p, repo.Common) }) {
		return pointer
	}
	return ""
}
