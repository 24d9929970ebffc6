package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/sync/errgroup"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/hint"
)

const (
	// maxCopy bounds what is copied to make a stage.
	maxCopy = 20 << 30
	// roomDivisor gives the part of the free disk that a stage may take, or one file that lands or is held.
	roomDivisor = 2
)

// Progress counts what a [Stage.Reset] has copied. It may be read from any goroutine.
type Progress struct{ done, total atomic.Int64 }

func (p *Progress) String() string {
	if p.total.Load() == 0 {
		return "making the stage"
	}
	return fmt.Sprintf("making the stage: %s of %s", units.HumanSize(float64(p.done.Load())), units.HumanSize(float64(p.total.Load())))
}

// Reset makes the copies like their folders, whatever an earlier run did to them. A sandbox can
// start on them then. In a known project the dependency folders follow while it does, so nothing
// may run before [Stage.Ready].
func (s *Stage) Reset(ctx context.Context, care Care, progress *Progress) error {
	s.care = care
	if err := s.openPairs(true); err != nil {
		return err
	}
	for _, p := range s.pairs {
		if err := p.reset(ctx, progress); err != nil {
			return err
		}
	}
	s.ready = sync.OnceValue(func() error {
		for _, p := range s.pairs {
			if p.postponed == nil {
				continue
			}
			p.postponed = nil
			if err := p.reset(context.WithoutCancel(ctx), progress); err != nil {
				_ = os.Remove(p.manifestPath(p.folder.Path)) // so that the next run meets this before it starts
				s.failed = hint.Errorf("%w: %w", ErrStopped, err).Try("run it again")
				return s.failed
			}
		}
		if s.failed = s.saveAgreements(); s.failed == nil && s.record.Use == Copy {
			s.failed = s.saveOriginals()
			s.closePairs() // nothing crosses while it is worked on, so it needs no watches and no listing
		}
		if s.failed == nil {
			s.record.Running, s.record.Unlanded = true, s.record.Use == Copy
			s.failed = s.saveRecord()
		}
		return s.failed
	})
	if s.record.Use == Copy || !slices.ContainsFunc(s.pairs, func(p *pair) bool { return p.postponed != nil }) {
		return s.ready()
	}
	go func() { _ = s.ready() }() // whoever waits for it gets the error
	return nil
}

// Ready waits until the stage is whole. It may be called from any goroutine.
func (s *Stage) Ready() error {
	if s.ready == nil {
		return nil
	}
	return s.ready()
}

// reopen goes on with a stage as its run left it. After an error it is released.
func (s *Stage) reopen(care Care) error {
	s.care = care
	if err := s.openPairs(false); err != nil {
		s.Release()
		return err
	}
	for _, p := range s.pairs {
		p.hide(care.Hidden)
	}
	return nil
}

// Resume returns the stage of work that has a Dir, so that it can land. The caller must close it.
func (w *Work) Resume(care Care) (*Stage, error) {
	s, err := w.claim()
	if err == nil {
		err = s.reopen(care)
	}
	if err != nil {
		return nil, err
	}
	s.record.Running, s.record.Applied = true, time.Time{}
	if err := s.saveRecord(); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

func (s *Stage) openPairs(afresh bool) error {
	s.host = &repo.Host{Scratch: s.path("git"), Run: s.ID(), Writable: append([]string{s.dir}, s.Folders...)}
	folders := s.Folders
	if s.Kept != "" {
		folders = append(slices.Clone(folders), s.Kept)
	}
	for _, folder := range folders {
		m, err := s.loadManifest(folder)
		if afresh {
			err = s.makeRoot(folder) // with no manifest, all is copied again
		} else if err == nil && disk.Identity(folder) != m.Identity {
			err = s.meetReplaced(folder)
		}
		if err != nil {
			return err
		}
		p, err := s.openPair(folder, m)
		if err != nil {
			return err
		}
		if s.pairs = append(s.pairs, p); afresh {
			p.postponed = m.Dependencies
		}
	}
	return nil
}

func (s *Stage) makeRoot(folder string) error {
	if folder == s.Kept {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	// A sandbox without mounts can put a link in the place of its folder.
	if own, err := os.Lstat(s.Copy(folder)); err == nil && !own.IsDir() {
		_ = os.Remove(s.Copy(folder)) // or the next step fails
	}
	if err := os.MkdirAll(s.Copy(folder), 0o700); err != nil {
		return err
	}
	return os.Chmod(s.Copy(folder), info.Mode().Perm()|0o700)
}

func (p *pair) reset(ctx context.Context, progress *Progress) error {
	p.stage.Idle = true
	defer func() { p.stage.Idle = false }()
	if err := p.scanBoth(ctx, true, true); errors.Is(err, tree.ErrTooMany) && p.stage.TooMany() {
		if err := p.emptyStage(ctx); err != nil {
			return err
		}
	} else if err != nil {
		return unfit(err)
	}
	if err := p.findGitDirs(); err != nil {
		return err
	}
	clear(p.hidden)
	clear(p.secrets)
	p.hide(p.care.Hidden)
	for name := range p.hidden {
		p.note(append(p.folder.Beneath(name), name))
	}
	for name, a := range p.agreed {
		if a.Apart || a.Hidden || a.Landed {
			p.pending[name] = true
		}
	}
	maps.Copy(p.pending, p.later)
	maps.Copy(p.pending, p.stranded)

	// A file that the user writes meanwhile is copied again, so a database comes whole.
	const tries = 3
	for try := 1; ; try++ {
		if err := p.copyStale(ctx, progress); err != nil {
			return err
		}
		if !p.sawChange || try == tries {
			return nil
		}
		if err := p.scanSide(ctx, p.folder, true); err != nil {
			return unfit(err)
		}
	}
}

func unfit(err error) error {
	if errors.Is(err, tree.ErrTooMany) {
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	return err
}

// emptyStage deals with a copy that a sandbox has filled past counting.
func (p *pair) emptyStage(ctx context.Context) error {
	for _, name := range p.stage.List(".") {
		if err := p.stage.Clear(name); err != nil {
			return err
		}
	}
	return unfit(p.scanBoth(ctx, true, true))
}

// copyStale copies all that is pending and not known to be the same on both sides.
func (p *pair) copyStale(ctx context.Context, progress *Progress) error {
	p.sawChange = false
	for _, dir := range p.stage.AllClosed() {
		p.note(append(p.folder.Beneath(dir), dir))
		if err := p.stage.Clear(dir); err != nil {
			return err
		}
	}
	var stale []string
	for name := range p.pending {
		a := p.agreed[name]
		if a.Apart || a.Hidden != p.isHidden(name) || p.folder.At(name) != a.Folder || p.stage.At(name) != a.Stage {
			stale = append(stale, name)
		} else if a.Landed {
			p.agree(name, agreement{Folder: a.Folder, Stage: a.Stage})
		}
	}
	p.pending = map[string]bool{}
	stale = append(stale, p.findSecrets(slices.DeleteFunc(slices.Clone(stale), p.surveyed))...)
	slices.Sort(stale)
	stale = slices.Compact(stale)
	if err := p.checkRoom(stale, progress); err != nil {
		return err
	}

	files, values := map[string][]string{}, map[string][]repo.Place{}
	for _, name := range stale {
		kind := p.folder.At(name).Kind
		at, inGit := p.locate(name)
		if inGit && p.byValue(at, name) {
			values[at.Dir] = append(values[at.Dir], at)
			if at.Class() == repo.Index {
				p.agree(name, agreement{Folder: p.folder.At(name)})
				continue
			}
		}
		if kind != tree.Dir || p.stage.At(name).Kind != tree.Dir || p.isHidden(name) {
			if err := p.stage.Clear(name); err != nil {
				return err
			}
		}
		if kind == tree.File {
			files[path.Dir(name)] = append(files[path.Dir(name)], name)
		} else if err := p.settleRaised(p.copyUp(name)); err != nil {
			return err
		}
	}
	if err := p.copyFiles(ctx, files, progress); err != nil {
		return err
	}
	return p.startRepos(values)
}

func (p *pair) surveyed(name string) bool {
	const clockSlack = 2e9
	return p.folder.At(name).Changed < p.care.Surveyed.UnixNano()-clockSlack
}

func (p *pair) checkRoom(stale []string, progress *Progress) error {
	var size, freed int64
	for _, name := range stale {
		if !p.isHidden(name) {
			size, freed = size+p.folder.At(name).Size, freed+p.stage.At(name).Size
		}
	}
	progress.total.Add(size)
	words := func(n int64) string { return units.BytesSize(float64(n)) }
	if free := disk.Free(p.dir); size > maxCopy {
		return fmt.Errorf("%w: %s holds %s, and the limit is %s", ErrUnfit, p.folder.Path, words(size), words(maxCopy))
	} else if size-freed > free/roomDivisor {
		return fmt.Errorf("%w: %s holds %s, and the disk of %s has %s free", ErrUnfit, p.folder.Path, words(size), p.shelf.Dir, words(free))
	}
	return nil
}

// copyFiles gives each folder's files to one goroutine.
func (p *pair) copyFiles(ctx context.Context, byFolder map[string][]string, progress *Progress) error {
	var mu sync.Mutex
	var all []raised
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	p.obeyedNow() // which they all ask
	for _, names := range byFolder {
		group.Go(func() error {
			for _, name := range names {
				done := p.copyUp(name)
				progress.done.Add(done.Folder.Size)
				mu.Lock()
				all = append(all, done)
				mu.Unlock()
				if err := ctx.Err(); err != nil || full(done.err) {
					return errors.Join(err, done.err)
				}
			}
			return nil
		})
	}
	err := group.Wait()
	for _, done := range all {
		if failure := p.settleRaised(done); err == nil {
			err = failure
		}
	}
	return err
}
