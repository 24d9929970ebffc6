package audit

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"iflow/internal/host/workspace/gitdir"
)

// Finding is something that the host would have run or obeyed.
type Finding struct {
	Path string `json:"path"`
	What string `json:"what"`
	// MovedTo is where it is now. If it is still in place, Problem says so.
	MovedTo string `json:"movedTo,omitempty"`
	Problem string `json:"problem,omitempty"`
}

func (f Finding) String() string {
	if f.Problem != "" {
		return fmt.Sprintf("%q is %s, and is still there: %s", f.Path, f.What, f.Problem)
	}
	return fmt.Sprintf("quarantined %q, %s; it is now %q", f.Path, f.What, f.MovedTo)
}

func (a *Audit) quarantine(path string, what kind, now fingerprint) Finding {
	finding := Finding{Path: path, What: string(what)}
	var err error
	if finding.MovedTo, err = a.remove(path, what); err != nil {
		finding.Problem = err.Error()
		a.baseline.Fingerprints[path] = now // once is enough to say so
	}
	return finding
}

// remove moves a path out of the workspace. Of a configuration file, it puts the
// harmless part back, so that the repository keeps working.
func (a *Audit) remove(path string, what kind) (movedTo string, err error) {
	top := a.baseline.top(path)
	name, _ := filepath.Rel(top, path)
	root, err := os.OpenRoot(top)
	if err != nil {
		return "", err
	}
	defer root.Close()

	var kept gitdir.Config
	if what == config {
		entries, _ := gitdir.ReadConfig(path) // of a broken file, nothing is kept
		kept = slices.DeleteFunc(entries, func(e gitdir.Entry) bool {
			return !e.Harmless() && !namesOwnWorktree(path, e) && !slices.Contains(a.baseline.Fingerprints[path].Digests, digest(e))
		})
	}

	// A new name makes it harmless at once, wherever a live writer points the path next.
	aside := name + ".quarantined-" + rand.Text()[:8]
	if parent, err := root.Stat(filepath.Dir(name)); err == nil && parent.Mode()&0o200 == 0 {
		_ = root.Chmod(filepath.Dir(name), parent.Mode()|0o700) // or the rename says why not
	}
	if err := root.Rename(name, aside); err != nil {
		return "", err
	}
	if kept != nil {
		if file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			_, _ = file.Write(kept.Encode()) // the original has it all
			file.Close()
		}
	}

	movedTo = filepath.Join(a.records, "quarantine", time.Now().UTC().Format("2006-01-02T15-04-05Z-")+filepath.Base(aside))
	if os.MkdirAll(filepath.Dir(movedTo), 0o700) != nil || os.Rename(filepath.Join(top, aside), movedTo) != nil {
		return filepath.Join(top, aside), nil // on another file system, it stays under its new name
	}
	return movedTo, nil
}
