package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"
	"github.com/gofrs/flock"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/scan"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/host/workspace/survey"
)

// Options say what is saved, and where. The paths are absolute and hold no symlinks.
type Options struct {
	// History is the store's git repository, and Records the folder of its records.
	History, Records string
	// Folders is the workspace. The first is the project.
	Folders []string
	// Gits are more git directories to save: those of a repository around the project.
	Gits []string
	// Inspect, if set, finds the paths in some folders that need care.
	Inspect func(ctx context.Context, folders []string) (Care, error)
	// MaxFile is the size above which a file is skipped. Zero means 2 GiB.
	MaxFile int64
	// MaxIgnored is the bytes of ignored files and LFS objects that are saved, smallest first.
	MaxIgnored int64
	// MaxAge and MaxBytes bound the store, if they are positive.
	MaxAge   time.Duration
	MaxBytes int64
}

// Care is the paths that are not treated like the rest.
type Care struct {
	// Hidden is never stored, overwritten or deleted.
	Hidden []string
	// Secret, if set, tells whether a file that appears later is to be hidden too.
	Secret func(path string) bool
	// Obeyed is run or obeyed by the host, and is restored only if [Scope.Paths] names it.
	Obeyed []string
	// Variables makes an env file that sets one of them obeyed too.
	Variables rules.Variables
	// Surveys spare the store the listing of folders that have not changed since.
	Surveys []*survey.Folder
}

// Store is the checkpoints of one project. Its methods may be called concurrently,
// and several processes may share it.
type Store struct {
	opts     Options
	project  string // the first folder
	progress *scan.Progress
	closing  atomic.Bool

	mu     sync.Mutex // with lock, guards the rest
	lock   *flock.Flock
	db     *objects.DB
	opened bool
	last   time.Time // of the newest checkpoint that this store knows of
	// newest is the commit that the branch last had, which then need not be read again.
	newest tree.Commit
	// current is the last checkpoint that was asked for, and earlier the state before its latest.
	current Checkpoint
	earlier string
	view
	outposts []string // the git directories that a scan would not find
}

// view is a way of reading the workspace. A restore has one of its own.
type view struct {
	scanner *scan.Scanner
	care    *Care
	indexes map[string]fs.FileInfo // of the repositories, when they were last read
}

// New returns a store, and touches no file. The caller must close it.
func New(opts Options) *Store {
	if opts.MaxFile <= 0 {
		opts.MaxFile = 2 << 30
	}
	s := &Store{opts: opts, db: objects.New(filepath.Join(opts.History, "objects", "pack")), lock: flock.New(filepath.Join(opts.History, "iflow-lock"))}
	s.view = view{scanner: scan.New(s.limits(opts.MaxIgnored)), indexes: map[string]fs.FileInfo{}}
	s.opts.Folders, s.progress = nil, s.scanner.Progress
	s.outposts = slices.Clone(opts.Gits)
	if s.adopt(opts.Folders...); len(opts.Folders) > 0 {
		s.project = opts.Folders[0]
	}
	return s
}

// limits lets ignored files take half of what is free on the disk, at most.
func (s *Store) limits(budget int64) scan.Limits {
	return scan.Limits{MaxFile: s.opts.MaxFile, Budget: budget, Room: func() int64 { return disk.Free(s.opts.History) / 2 }}
}

// Progress returns a function that says how far the store has come from now on with
// what it is doing. That never waits, and may be called from any goroutine.
func (s *Store) Progress(doing string) func() string {
	files, bytes := s.progress.Files.Load(), s.progress.Bytes.Load()
	return func() string {
		done := s.progress.Bytes.Load() - bytes
		if done == 0 {
			return doing
		}
		return fmt.Sprintf("%s: %s, %s", doing, count(int(s.progress.Files.Load()-files), "file"), units.HumanSize(float64(done)))
	}
}

// Unwatched reports whether checkpoints are slow because inotify has no watches left.
func (s *Store) Unwatched() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scanner.Unwatched()
}

// adopt adds folders to the workspace.
func (s *Store) adopt(folders ...string) {
	for _, folder := range folders {
		if slices.Contains(s.opts.Folders, folder) {
			continue
		}
		s.opts.Folders, s.care = append(s.opts.Folders, folder), nil
		// This is settled now, since a sandbox could point .git elsewhere later.
		if repo, ok := gitdir.Open(filepath.Join(folder, ".git")); ok && repo.Claims(folder) {
			s.outposts = append(s.outposts, repo.Dir, repo.Common)
		}
	}
}

func (s *Store) path(name string) string {
	return filepath.Join(s.opts.History, filepath.FromSlash(name))
}

// locked does some work while no other goroutine or process is in the store.
func (s *Store) locked(ctx context.Context, work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(s.path("objects/pack"), 0o700); err != nil {
		return err
	}
	if _, err := s.lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another iflow to finish with %s: %w", s.opts.History, err)
	}
	defer s.lock.Close()
	defer s.db.Rest()
	if err := s.initialize(); err != nil {
		return err
	}
	lost, err := s.db.Refresh()
	if err != nil {
		return err
	}
	if !s.opened {
		s.scanner.Load(s.path(cacheFile))
	}
	if s.opened = true; lost {
		s.scanner.Distrust()
	}
	return work()
}

// Closing says that the next checkpoint is the last before [Store.Close], so that it need not get ready for another.
func (s *Store) Closing() { s.closing.Store(true) }

// Close packs and prunes the store, if that is due.
func (s *Store) Close() error {
	s.mu.Lock()
	opened := s.opened
	s.mu.Unlock()
	if !opened {
		return nil
	}
	ctx := context.Background()
	return s.locked(ctx, func() error {
		s.scanner.Close()
		s.scanner.Distrust()
		return errors.Join(s.scanner.Save(s.path(cacheFile)), s.pruneIfDue(ctx))
	})
}
