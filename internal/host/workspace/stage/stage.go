// Package stage gives a sandbox a copy of the workspace that never held its secrets. It
// lands what the sandbox changes in the user's folders, once that has been vetted, and
// raises what the user changes into the copy.
//
// [Shelf.Claim] takes a stage, [Stage.Reset] makes it like the folders, and [Stage.Sync] is
// all that follows. Each folder and its copy are a pair. raise.go and land.go have a pair's
// two directions, vet.go what never lands, git.go its repositories, and held.go what
// is kept for the user to decide on. copy.go has the stages that land only when they are applied.
//
// Nothing of the copy is believed, and only a [tree.Change] crosses from it.
package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
)

var (
	// ErrUnfit means that a project cannot be staged.
	ErrUnfit = errors.New("the project cannot be staged")
	// ErrStopped means that nothing crosses any more, in either direction.
	ErrStopped = errors.New("the stage has stopped")
)

// Care is what a stage must know to keep its promises. Paths are the folders' own.
type Care struct {
	// Hidden is the secrets that were found at the time Surveyed, and Secrets finds those
	// among files that have been written since.
	Hidden   []string
	Surveyed time.Time
	Secrets  func(*survey.Folder) []string
	// Unseen is folders whose contents neither side is to get from the other.
	Unseen []string

	UserGit   gitdir.Config
	Variables rules.Variables
	// Unsaved says why an undo could not bring a file back, unless it could or a tool can.
	Unsaved func(path string) string
	// Restored returns the paths, as [Stage.Short] gives them, that an undo or a restore has taken back past a time.
	Restored func(context.Context, time.Time) ([]string, error)
	// Tell gets what the user and the model should know.
	Tell func(string)
}

// Stage is one that this process has claimed. Its methods are for one goroutine at a time.
type Stage struct {
	Place
	// AnyBranch has work land also when the user has left the branch that it was done on.
	AnyBranch bool

	record record
	shelf  Shelf
	dir    string
	lock   *flock.Flock

	care    Care
	host    *repo.Host
	pairs   []*pair
	held    *Held
	news    []refusal // since the last were told
	dropped []Refused // of those, the ones that are not held
	ready   func() error
	failed  error // set once it has stopped
	locked  bool  // whether a lock of git's has outlasted our patience
	// sameProject lets a copy be used with folders that have been replaced, and replaced says that one has.
	sameProject, replaced bool
	// settings is the keys that have landed, by file.
	settings map[string][]string
	paused   string // the branch that the user has left
}

// ID names the run's work for "iflow changes".
func (s *Stage) ID() string { return s.record.ID }

// Moment is when a [Stage.Sync] happens, which decides how much is settled.
type Moment int

// The moments.
const (
	// Resting is outside any step. The stage may follow the user to another branch.
	Resting Moment = iota
	// Meanwhile is while something runs. What may be half done waits.
	Meanwhile
	// Call is before or after one.
	Call
	// StepEnd also lands dependency folders.
	StepEnd
	// Last is when the sandbox has gone. It looks at every file.
	Last
)

// Landing runs land between two checkpoints. Rebuildable is set if that may write
// into folders which they leave out.
type Landing func(land func() error, rebuildable bool) error

// Sync raises the user's changes, and lands the sandbox's unless under is nil. It leaves a copy alone.
func (s *Stage) Sync(ctx context.Context, when Moment, under Landing) error {
	if err := s.Ready(); err != nil || s.record.Use == Copy {
		return err
	}
	defer s.tell()
	s.held.refresh()
	const pause, patience, lastPatience = 10 * time.Millisecond, time.Second, 5 * time.Second
	deadline := time.Now().Add(patience)
	if when == Last {
		deadline = time.Now().Add(lastPatience)
	}
	for rounds, all := 1, false; s.failed == nil; rounds++ {
		const enough = 3
		r := &round{Moment: when, lands: under != nil, all: all, final: when >= Call && rounds >= enough}
		err := errors.Join(s.round(ctx, r, under), s.held.save())
		for _, p := range s.pairs {
			if p.journal.due() && s.record.Use == Lands {
				err = errors.Join(err, p.writeJournal(false))
			}
		}
		if s.locked = s.locked && r.busy != ""; err != nil {
			return err
		}
		switch all = r.surprised; {
		case when < Call && (!r.surprised || rounds > 1):
			return nil
		case r.busy != "" && !s.locked && time.Now().Before(deadline):
			time.Sleep(pause)
		case r.busy != "" && !s.locked:
			s.locked = true
			s.care.Tell(fmt.Sprintf("commits wait to land, since git has left a lock in %q\nhint: if no git is running there, delete its .lock files", r.busy))
		case !r.again && !r.surprised || r.final:
			return nil
		}
	}
	return s.failed
}

// round is one look at both sides, and what follows from it.
type round struct {
	Moment
	lands, all bool
	// final means that what has failed so far is not tried again.
	final bool

	// again asks for another round. Surprised does too, since something was not as it
	// was seen.
	again, surprised bool
	// busy is a repository in which git holds a lock.
	busy string
}

func (s *Stage) round(ctx context.Context, r *round, under Landing) error {
	for _, p := range s.pairs {
		if err := p.scan(ctx, r); err != nil {
			return s.stopIfMoved(err)
		}
	}
	if err := s.stopIfMoved(nil); err != nil || s.pause(r) {
		return err
	}
	var landings []*landing
	rebuildable := false
	for _, p := range s.pairs {
		l, err := p.prepare(r)
		if err != nil {
			return err
		}
		if !l.empty() {
			landings, rebuildable = append(landings, l), rebuildable || l.rebuildable
		}
	}
	if landings == nil {
		return nil
	}
	return under(func() error {
		for _, l := range landings {
			if err := l.run(ctx); err != nil {
				return hint.Errorf("the sandbox's work could not land: %w", err).Try("mend that, and run iflow changes apply %s", s.ID())
			}
		}
		return nil
	}, rebuildable)
}

// stopIfMoved comes before anything is inferred from a scan, and else returns its error.
func (s *Stage) stopIfMoved(err error) error {
	for _, p := range s.pairs {
		for _, t := range []*tree.Tree{p.folder, p.stage} {
			if !t.InPlace() {
				s.failed = hint.Errorf("%w: %s has been moved, removed or replaced", ErrStopped, t.Path).Try("what has not landed is in %s", p.stage.Path)
				return s.failed
			}
		}
	}
	return err
}

// pause reports whether nothing is to cross, since the user is on another branch.
func (s *Stage) pause(r *round) bool {
	was := s.paused
	s.paused = ""
	for _, p := range s.pairs {
		if from, switched := p.switched(); switched && !s.AnyBranch && (r.Moment != Resting || r.lands && p.hasVisibleWork()) {
			s.paused = from
		}
	}
	if s.paused != "" && was == "" {
		s.care.Tell(fmt.Sprintf("the real folder has left the branch %q, so nothing lands in it and nothing comes from it for now\nhint: switch back to go on; after the run, iflow changes apply --force lands the work on any branch", s.paused))
	} else if s.paused == "" && was != "" {
		s.care.Tell("changes land in the real folder again")
	}
	return s.paused != ""
}

// differs reports whether the stage has work that the folders lack.
func (s *Stage) differs() bool { return len(s.Unlanded()) > 0 }

// Unlanded returns the paths at which the sandbox's work has neither landed nor been held, as of the last look.
func (s *Stage) Unlanded() (paths []string) {
	if s.Ready() != nil {
		return nil // nothing has run
	}
	for _, p := range s.pairs {
		for _, name := range p.unlanded() {
			paths = append(paths, p.folder.Abs(name))
		}
	}
	slices.Sort(paths)
	return paths
}

// Landed returns the paths that have been written since the last call, and are still as they were written.
func (s *Stage) Landed() (paths []string) {
	for _, p := range s.pairs {
		for _, name := range p.folder.Written() {
			if p.folder.Current(name) {
				paths = append(paths, p.folder.Abs(name))
			}
		}
	}
	return paths
}

// Settings returns the files of git's in which some have landed. No checkpoint takes those back.
func (s *Stage) Settings() (files []store.Omission) {
	for _, file := range keys(s.settings) {
		names := slices.Compact(slices.Sorted(slices.Values(s.settings[file])))
		files = append(files, store.Omission{Path: file, Why: "an undo leaves git's settings: " + strings.Join(names[:min(len(names), 10)], ", ")})
	}
	return files
}
