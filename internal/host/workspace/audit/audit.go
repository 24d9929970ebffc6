// Package audit finds what a sandbox has left for the host to run or obey.
//
// Mounts protect the files that exist. This is for those that did not: a new
// commondir, a nested repository with hooks, a new .iflow. It is detection, not
// prevention: between a change and the next check, the file is live.
package audit

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"iflow/internal/host/project/lease"
	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

const (
	baselineFile    = "baseline.json"
	baselineVersion = 1
)

// baseline is how things stood before the sandbox started. It is kept on disk,
// so that the next start can finish the audit of a run that was killed.
type baseline struct {
	Folders []string `json:"folders"`
	// Writable is the folders, and their repositories where those lie elsewhere.
	Writable []string `json:"writable"`
	// Pinned can be neither changed nor moved from inside, so a change is the user's.
	Pinned       []string        `json:"pinned"`
	Closed       []string        `json:"closed"`
	Referenced   []gitdir.Obeyed `json:"outposts"`
	Fingerprints fingerprints    `json:"marks"`
	// Variables are kept, since the fingerprints of env files depend on them.
	Variables rules.Variables `json:"variables"`
	// Agents says that the fingerprints take in other agents' settings, as earlier releases' do not.
	Agents bool `json:"agents"`
}

// Audit watches over one sandbox. Its methods may be called concurrently.
type Audit struct {
	records string
	lease   *lease.Lease

	mu       sync.Mutex
	baseline baseline
	// These are the repositories, and the files for agents in subfolders, that are known.
	gits, settings []string
	// seen is the latest surveys. A run that was killed has none.
	seen []*survey.Folder
}

// Options say what the host obeys besides the table of rules, and how it is protected.
type Options struct {
	UserGit   gitdir.Config
	Variables rules.Variables
	// ByMounts means that mounts protect the paths, which another spelling may get past.
	ByMounts bool
}

// Begin notes the present state of the workspace that a sandbox is about to see
// through view. Records is the project's folder under ~/.iflow.
func Begin(records string, folders []*survey.Folder, view []mounts.Mount, options Options) (*Audit, error) {
	a := &Audit{records: records, seen: folders, baseline: baseline{Variables: options.Variables, Agents: true}}
	b := &a.baseline
	var points []string
	for _, m := range view {
		if m.Over != "" {
			points = append(points, m.Over)
		} else if m.Role == mounts.Workspace {
			points = append(points, m.Source)
			if m.Writable() {
				b.Writable = append(b.Writable, m.Source)
			}
		}
	}
	for _, m := range view {
		if m.Over != "" && !m.Writable() && pinned(m.Over, points, b.Writable) && (!options.ByMounts || !paths.FoldsCase(m.Over)) {
			b.Pinned = append(b.Pinned, m.Over)
		}
	}
	for _, folder := range folders {
		b.Folders = append(b.Folders, folder.Path)
		for _, name := range folder.Closed {
			b.Closed = append(b.Closed, folder.Abs(name))
		}
		b.Referenced = append(b.Referenced, gitdir.Referenced(folder, func() gitdir.Config { return options.UserGit })...)
	}
	a.learn(folders)
	b.Fingerprints = a.read()

	var err error
	if a.lease, err = lease.Take(filepath.Join(records, "audits"), rand.Text()); err != nil {
		return nil, err
	}
	return a, a.save()
}

// pinned reports whether every folder from path up to a writable one is a mount
// point, none of which can be renamed.
func pinned(path string, points, writable []string) bool {
	for ; slices.Contains(points, path); path = filepath.Dir(path) {
		if slices.Contains(writable, path) {
			return true
		}
	}
	return false
}

func (a *Audit) save() error {
	return state.Save(filepath.Join(a.lease.Dir, baselineFile), baselineVersion, a.baseline)
}

// learn takes the places to look from surveys of the folders.
func (a *Audit) learn(folders []*survey.Folder) {
	a.gits, a.settings = nil, nil
	for _, folder := range folders {
		a.settings = append(a.settings, folder.Abs(rules.EnvFile))
		for _, name := range folder.Files {
			if (rules.Obeyed(name) || rules.IsEnvFile(name)) && !paths.WithinAny(folder.Abs(name), a.baseline.Pinned) {
				a.settings = append(a.settings, folder.Abs(name))
			}
		}
		a.gits = append(a.gits, folder.Abs(".git"))
		if root, _, found := gitdir.Enclosing(folder.Path); found { // it counts only where it is writable
			a.gits = append(a.gits, filepath.Join(root, ".git"))
		}
		for _, name := range folder.Gits {
			if name != ".git" {
				a.gits = append(a.gits, folder.Abs(name))
			}
		}
	}
}

// Check looks in the places that are known, and quarantines what is new there.
// It is quick enough to follow every call.
func (a *Audit) Check() []Finding {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.check()
}

func (a *Audit) check() (findings []Finding) {
	// Taking a pointer away can bring another git directory into force.
	for range 3 {
		now, before := a.read(), len(findings)
		for _, path := range slices.Sorted(maps.Keys(now)) {
			gone := slices.ContainsFunc(findings[before:], func(f Finding) bool { return f.MovedTo != "" && paths.Within(path, f.Path) })
			if what := a.judge(path, now); what != "" && !gone {
				findings = append(findings, a.quarantine(path, what, now[path]))
			}
		}
		if len(findings) == before {
			break
		}
	}
	return findings
}

// Accept takes a path, as it now is, for the user's own doing.
func (a *Audit) Accept(path string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.settings = append(a.settings, path)
	for watched, fingerprint := range a.read() {
		if paths.Within(path, watched) {
			a.baseline.Fingerprints[watched] = fingerprint
		}
	}
	return a.save()
}

// Finish searches the whole workspace, once its sandbox has gone. It returns
// the surveys that it took. After an error, the next start tries again.
func (a *Audit) Finish() (findings []Finding, folders []*survey.Folder, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, dir := range a.baseline.Folders {
		folder, unseen, failure := a.survey(dir)
		if failure == nil {
			folders, findings = append(folders, folder), append(findings, unseen...)
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		a.lease.Leave()
		return a.check(), folders, err
	}
	a.learn(folders)
	return append(findings, a.check()...), folders, a.lease.Release()
}

// survey opens the folders that the sandbox has closed to listing, since git can
// still use what is in them.
func (a *Audit) survey(dir string) (folder *survey.Folder, unseen []Finding, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	folder = &survey.Folder{Path: dir}
	if i := slices.IndexFunc(a.seen, func(f *survey.Folder) bool { return f.Path == dir }); i >= 0 {
		folder = a.seen[i]
	}
	for range 8 {
		if folder, err = folder.Again(); err != nil {
			return nil, nil, err
		}
		unseen = nil
		opened := false
		for _, name := range folder.Closed {
			if !slices.Contains(a.baseline.Closed, folder.Abs(name)) {
				unseen = append(unseen, Finding{Path: folder.Abs(name), What: "a folder that cannot be searched", Problem: "look at it before you run git there"})
				opened = root.Chmod(name, 0o700) == nil || opened
			}
		}
		if !opened {
			break
		}
	}
	return folder, unseen, nil
}

// Resume finishes the audits of a project's runs that were killed.
func Resume(records string) (findings []Finding, err error) {
	abandoned, _ := lease.Abandoned(filepath.Join(records, "audits"))
	for _, held := range abandoned {
		b, failure := state.Load[baseline](filepath.Join(held.Dir, baselineFile), baselineVersion)
		switch {
		case errors.Is(failure, fs.ErrNotExist): // its sandbox never started
			failure = held.Release()
		case failure != nil:
			held.Leave()
		default:
			var found []Finding
			found, _, failure = (&Audit{records: records, lease: held, baseline: b}).Finish()
			findings = append(findings, found...)
		}
		err = errors.Join(err, failure)
	}
	return findings, err
}
