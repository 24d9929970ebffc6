package stage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/disk"
	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/paths"
)

const (
	recordVersion = 1
	heldName      = "held"
	// maxIdle is how long a stage is kept after its last use, unless it has work that has not landed.
	maxIdle = 14 * 24 * time.Hour
)

// Shelf is where a project's stages are kept, each in a numbered folder, and what is held from them.
type Shelf struct{ Dir string }

// record is a stage's own.
type record struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Folders []string  `json:"folders"`
	Moved   bool      `json:"moved,omitempty"`
	Use     Use       `json:"use,omitempty"`
	// Running is set from the moment that a sandbox may have it. Unlanded is set when it
	// is left with work in it.
	Running  bool `json:"running,omitempty"`
	Unlanded bool `json:"unlanded,omitempty"`
	// Applying is set while a copy is written to the folders.
	Applying bool  `json:"applying,omitempty"`
	Label    Label `json:"label,omitzero"`
	// Applied is when a copy's work was brought to the folders, unless it has been taken up since.
	Applied time.Time `json:"applied,omitzero"`
}

// Label says what a copy is for.
type Label struct {
	// Task is the name of the task that it belongs to, if any.
	Task string `json:"task,omitempty"`
	// Prompt is the start of the first prompt or command, and is not safe to show as it is.
	Prompt string `json:"prompt,omitempty"`
	// Conversation is the last that was held in it.
	Conversation string `json:"conversation,omitempty"`
}

// Relabel keeps the first task and prompt that a copy is given, and the last conversation.
func (s *Stage) Relabel(l Label) error {
	const maxPrompt = 1000
	was := s.record.Label
	l.Prompt = strings.ToValidUTF8(l.Prompt[:min(len(l.Prompt), maxPrompt)], "")
	s.record.Label = Label{Task: cmp.Or(was.Task, l.Task), Prompt: cmp.Or(was.Prompt, l.Prompt), Conversation: cmp.Or(l.Conversation, was.Conversation)}
	if s.record.Label == was {
		return nil
	}
	return s.saveRecord()
}

func (r record) hasWork() bool { return r.Use != ThrowAway && (r.Running || r.Unlanded) }

// needsRecovery is for a stage that nobody has. It is false for a task that has not touched the folders. That shows as killed by itself,
// and whoever resumes it must not find its copy taken.
func (r record) needsRecovery() bool {
	return r.Running && r.Use != ThrowAway && (r.Label.Task == "" || r.Applying)
}

// Use is what becomes of the work in a stage.
type Use string

// The uses.
const (
	Lands     Use = ""
	ThrowAway Use = "throw-away"
	Copy      Use = "copy"
)

// Order describes the stage that is wanted.
type Order struct {
	// Folders are the workspace's. Kept and Moved are as in a [Place].
	Folders []string
	Kept    string
	Moved   bool
	Use     Use
}

func (s *Stage) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Stage) saveRecord() error { return state.Save(s.path("stage.json"), recordVersion, s.record) }

func (sh Shelf) heldDir(id string) string { return filepath.Join(sh.Dir, heldName, id) }

// take claims the stage in a folder, unless a run has it.
func (sh Shelf) take(dir string) (s *Stage, err error) {
	lock := flock.New(dir + ".lock")
	if free, err := lock.TryLock(); err != nil || !free {
		return nil, err
	}
	return sh.load(dir, lock)
}

func (sh Shelf) load(dir string, lock *flock.Flock) (s *Stage, err error) {
	s = &Stage{shelf: sh, dir: dir, lock: lock, settings: map[string][]string{}}
	if s.record, err = state.Load[record](s.path("stage.json"), recordVersion); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.lock.Close()
		return nil, err
	}
	s.Place = Place{Dir: dir, Folders: s.record.Folders, Moved: s.record.Moved}
	return s, nil
}

// Claim returns a stage that nobody else has, and that holds no work. The caller must close it.
func (sh Shelf) Claim(order Order) (*Stage, error) {
	if err := os.MkdirAll(sh.Dir, 0o700); err != nil {
		return nil, err
	}
	sh.Dir = paths.Real(sh.Dir)
	id := strings.ToLower(rand.Text()[:6])
	for n := 1; ; n++ {
		name := strconv.Itoa(n)
		if order.Use == Copy && n > 1 { // the ID is taken
			return sh.Claim(order)
		} else if order.Use == Copy {
			name = copyName(id)
		}
		s, err := sh.take(filepath.Join(sh.Dir, name))
		switch {
		case err != nil:
			return nil, err
		case s == nil:
			continue
		case s.record.hasWork():
			s.lock.Close()
			continue
		}
		folders := originals(order.Folders)
		if !slices.Equal(folders, s.Folders) || order.Moved != s.Moved {
			err = disk.RemoveAll(s.dir)
		}
		s.Place = Place{Dir: s.dir, Folders: folders, Kept: order.Kept, Moved: order.Moved}
		s.record = record{ID: id, Time: time.Now(), Folders: folders, Moved: order.Moved, Use: order.Use}
		s.held = newHeld(sh.heldDir(s.ID()))
		if err = errors.Join(err, s.saveRecord()); err != nil {
			s.lock.Close()
			return nil, err
		}
		return s, nil
	}
}

// copyName is that of a copy's folder, which is used once.
func copyName(id string) string { return "1-" + id }

// Example returns where the first stage would be.
func (sh Shelf) Example(order Order) Place {
	return Place{Dir: filepath.Join(sh.Dir, "1"), Folders: originals(order.Folders), Kept: order.Kept, Moved: order.Moved}
}

// originals adds the repositories that lie elsewhere, and leaves out a folder that lies in another.
func originals(workspace []string) (folders []string) {
	all := slices.Clone(workspace)
	for _, folder := range workspace {
		if r, ok := gitdir.Open(filepath.Join(folder, ".git")); ok && r.Claims(folder) {
			all = append(all, r.Common)
		}
	}
	for _, folder := range all {
		inAnother := slices.ContainsFunc(all, func(other string) bool { return other != folder && paths.Within(folder, other) })
		if !inAnother && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Close keeps the stage for the next run, or for the work in it. One that is thrown away is reset.
func (s *Stage) Close(ctx context.Context) (err error) {
	defer s.Release()
	if s.Ready() != nil || !s.record.Running {
		return nil
	}
	if s.record.Use == ThrowAway {
		for _, p := range s.pairs {
			err = errors.Join(err, p.reset(ctx, &Progress{}))
		}
	}
	s.record.Running, s.record.Applying, s.record.Time = false, false, time.Now()
	if err = errors.Join(err, s.held.save()); s.record.Use != Copy {
		s.record.Unlanded, err = s.record.Use == Lands && s.differs(), errors.Join(err, s.saveAgreements())
	}
	if err != nil {
		return err
	}
	return s.saveRecord()
}

// Abandon deletes a stage that could not be made.
func (s *Stage) Abandon() {
	defer s.Release()
	_ = disk.RemoveAll(s.dir) // or it is pruned
}

// Release lets go of the stage as it is.
func (s *Stage) Release() {
	_ = s.Ready() // only so that nothing is still at work
	s.closePairs()
	s.lock.Close()
}

func (s *Stage) closePairs() {
	for _, p := range s.pairs {
		p.journal.close()
		p.folder.Close()
		p.stage.Close()
	}
	s.pairs = nil
}

func (sh Shelf) stages() (dirs []string) {
	entries, _ := os.ReadDir(sh.Dir) // no folder, no stages
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != heldName {
			dirs = append(dirs, filepath.Join(paths.Real(sh.Dir), entry.Name()))
		}
	}
	return dirs
}

func peek(dir string) record {
	r, _ := state.Load[record](filepath.Join(dir, "stage.json"), recordVersion) // one that cannot be read is left alone
	return r
}

// Prune deletes the stages that have been idle for long, or with all for any time, and hold no work.
func (sh Shelf) Prune(all bool) (err error) {
	stale := func(r record) bool {
		return r.ID != "" && (all || time.Since(r.Time) > maxIdle) && !r.hasWork()
	}
	for _, dir := range sh.stages() {
		if !stale(peek(dir)) {
			continue
		}
		if s, _ := sh.take(dir); s != nil {
			if stale(s.record) {
				err = errors.Join(err, disk.RemoveAll(dir))
			}
			s.Release()
		}
	}
	return err
}

// Recover does the last duties of the runs that were killed. It takes their locks and
// drafts out of the folders, and returns the IDs of those whose work has not all landed.
func (sh Shelf) Recover(ctx context.Context) (unlanded []string, err error) {
	for _, dir := range sh.stages() {
		if !peek(dir).needsRecovery() {
			continue
		}
		s, failure := sh.take(dir)
		if s != nil && s.record.Running {
			if failure = s.recover(ctx); s.record.Unlanded {
				unlanded = append(unlanded, s.ID())
			}
		}
		if err = errors.Join(err, failure); s != nil {
			s.Release()
		}
	}
	return unlanded, err
}

func (s *Stage) recover(ctx context.Context) error {
	err := s.openPairs(false)
	for _, p := range s.pairs {
		err = errors.Join(err, p.scanBoth(ctx, true, true))
		for _, name := range keys(p.pending) {
			if tree.IsDraft(name) || p.isOwnLock(name) {
				_, _ = p.folder.Put(tree.Change{Name: name}) // it may be a live run's
			}
		}
	}
	s.record.Running, s.record.Applying, s.record.Unlanded = false, false, err != nil || s.record.Use == Copy || s.differs()
	return errors.Join(err, s.saveRecord())
}

func (p *pair) isOwnLock(name string) bool {
	if !strings.HasSuffix(name, ".lock") {
		return false
	}
	mark := repo.Mark(p.ID())
	content, _ := p.folder.Read(name).Bytes(int64(len(mark))) // then it is another's
	return string(content) == string(mark)
}
