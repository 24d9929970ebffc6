package store

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/go-git/go-git/v5/plumbing"

	"iflow/internal/host/workspace/store/internal/objects"
	"iflow/internal/host/workspace/store/internal/scan"
	"iflow/internal/host/workspace/store/internal/tree"
	"iflow/internal/shared/hint"
)

// maxSkipped bounds a record.
const maxSkipped = 50

// Create saves the workspace as it is. After an error nothing has been recorded.
// The first checkpoint of a run decides what the rest of them cover.
func (s *Store) Create(ctx context.Context, note Note) (c Checkpoint, err error) {
	err = s.locked(ctx, func() (err error) {
		if note.Call == nil && (note.Run == "" || note.Run != s.current.Run) {
			s.scanner.Reconsider()
		}
		if c, err = s.create(ctx, note); err == nil {
			s.current, s.earlier = c, s.current.latest().Commit
			_ = s.db.Merge() // each pack slows the next checkpoint; Close reports a failure
		}
		return err
	})
	return c, explain(ctx, err)
}

func explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return hint.Errorf("no checkpoint could be taken: %w", err).
		Try("if the disk is full, make room or run iflow checkpoint prune; --checkpointing=false goes on without them")
}

func (s *Store) create(ctx context.Context, note Note) (Checkpoint, error) {
	c := Checkpoint{Note: note}
	if err := s.inspect(ctx); err != nil {
		return c, err
	}
	// The agent may write a file of settings, for the user to put a key in.
	edited := slices.DeleteFunc(note.files(), func(file string) bool { return s.care.Secret != nil && s.care.Secret(file) })
	// The kernel does not report a write through a mapping that is still open, or
	// through a new hard link. Those checkpoints that an undo rests on do not take its word.
	if note.Call == nil {
		s.scanner.LookAtAll()
	}
	if s.closing.Load() {
		s.scanner.Retire()
	}
	if then := s.current.latest().Then; s.current.Run == note.Run && note.Run != "" && slices.ContainsFunc(edited, s.scanner.Opens) {
		// The folder's fingerprint is about to give way to those of its entries, so it is renewed first.
		err := s.mark(ctx, ByRun)
		if s.scanner.LookAtAll(); err == nil {
			err = s.mark(ctx, then)
		}
		if err != nil {
			return c, err
		}
	}
	for _, file := range edited {
		s.scanner.Force(file)
	}
	err := s.snapshot(ctx, func(batch *objects.Batch, top plumbing.Hash, skips []scan.Skip) error {
		c.Skipped = s.omissions(skips)
		s.stamp(&c, time.Now())
		id, err := s.commit(batch, top, c.Name)
		c.Commit = id.String()
		return err
	})
	if err == nil && note.Call == nil { // a call does not wait for this
		err = s.db.Sync()
	}
	if err == nil {
		err = s.record(c)
	}
	return c, err
}

// Mark saves the workspace with no new record, and says whose doing the changes from
// now on are. It follows a checkpoint of this store's.
//
// Like the checkpoint before a call, it does not look into unsaved folders, and takes the
// kernel's word for what has changed. What it misses shows at the end of the turn.
func (s *Store) Mark(ctx context.Context, then Owner) error {
	return explain(ctx, s.locked(ctx, func() error { return s.mark(ctx, then) }))
}

func (s *Store) mark(ctx context.Context, then Owner) error {
	c, earlier := s.current, s.current.latest().Commit
	err := s.snapshot(ctx, func(batch *objects.Batch, top plumbing.Hash, _ []scan.Skip) error {
		id, err := s.commit(batch, top, "after "+c.Name)
		switch c.Marks = slices.Clone(c.Marks); {
		case id.String() != earlier:
			c.Marks = append(c.Marks, Mark{id.String(), then})
		case c.Marks != nil:
			c.Marks[len(c.Marks)-1].Then = then
		default:
			c.Then = then
		}
		return err
	})
	if err == nil && c.latest() != s.current.latest() {
		err = s.record(c)
	}
	if err == nil {
		s.current, s.earlier = c, earlier
	}
	return err
}

// omissions puts the skips in words. The files that are past the budget in one
// folder at the top are named as one.
func (s *Store) omissions(skips []scan.Skip) (list []Omission) {
	type group struct {
		path  string
		files int
		bytes int64
	}
	groups := map[string]group{}
	for _, skip := range skips {
		name := s.relative(skip.Path)
		if skip.Why != tree.OverBudget {
			list = append(list, Omission{name, strings.TrimSuffix(s.reason(skip.Why)+": "+skip.Cause, ": ")})
			continue
		}
		first, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
		g := groups[first]
		if g.files == 0 {
			g.path = name
		}
		for !strings.HasPrefix(name+"/", g.path+"/") && g.path != "/" {
			g.path = path.Dir(g.path)
		}
		groups[first] = group{g.path, g.files + 1, g.bytes + skip.Size}
	}
	for _, first := range keysOf(groups) {
		g := groups[first]
		size := units.BytesSize(float64(g.bytes))
		if g.files > 1 {
			g.path, size = g.path+"/", fmt.Sprintf("%d files in it, %s", g.files, size)
		}
		list = append(list, Omission{g.path, s.reason(tree.OverBudget) + " (" + size + ")"})
	}
	return list[:min(len(list), maxSkipped)]
}

// reason says why something is not saved.
func (s *Store) reason(why tree.Reason) string {
	switch why {
	case tree.Secret:
		return "it is a secret, or looks like one"
	case tree.Rebuildable:
		return "it is ignored, and a tool can build it again"
	case tree.OverBudget:
		return "it is ignored, and checkpointing.maxIgnoredMB or the disk has no room for it"
	case tree.TooLarge:
		return "it is larger than " + units.BytesSize(float64(s.opts.MaxFile)) + ", which checkpointing.maxFileMB sets"
	case tree.Special:
		return "it is a socket, pipe or device"
	case tree.Unreadable:
		return "it cannot be read"
	case tree.Unsteady:
		return "it kept changing while it was read"
	case tree.Control:
		return "it can make git run programs, or hold credentials"
	}
	return "it was ignored, secret or skipped"
}

// ChangeTimes returns what the last checkpoint saw of one of the folders, or nil. For
// a slash-separated name, the function gives when the file last changed, or zero if
// that is not known, and false for one that is ignored, hidden or absent.
func (s *Store) ChangeTimes(folder string) func(name string) (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scanner.ChangeTimes(folder)
}

// present stores the workspace without making a checkpoint of it.
func (s *Store) present(ctx context.Context) (now state, err error) {
	s.scanner.LookAtAll()
	err = s.snapshot(ctx, func(batch *objects.Batch, top plumbing.Hash, _ []scan.Skip) (err error) {
		if err = batch.Commit(); err == nil {
			now, err = s.split(top)
		}
		return err
	})
	return now, err
}

// snapshot reads the workspace into a batch, which finish must commit.
func (s *Store) snapshot(ctx context.Context, finish func(*objects.Batch, plumbing.Hash, []scan.Skip) error) (err error) {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	s.forceTracked()
	batch := s.db.Begin()
	defer func() {
		if batch.Discard(); err != nil {
			s.scanner.Distrust()
		}
	}()

	var folders []scan.Root
	for _, name := range s.folderRoots() {
		folders = append(folders, s.locate(name))
	}
	var gits map[string]bool
	found, err := s.scanner.Scan(ctx, batch, folders, func(nested []scan.Repository) (roots []scan.Root) {
		gits = s.gitRoots(nested)
		for _, name := range keysOf(gits) {
			if roots = append(roots, s.locate(name)); gits[name] {
				roots[len(roots)-1].Optional = isObject
			}
		}
		return roots
	})
	if err != nil {
		return err
	} else if found.Listings[s.project] == nil {
		return fmt.Errorf("%s has gone", s.project)
	}
	roots := state{}
	for _, name := range append(s.folderRoots(), keysOf(gits)...) {
		dir := s.locate(name).Path()
		n := found.Tops[dir]
		if name != project && n.Kind == tree.Dir {
			if n.Hash, err = s.writeRoot(batch, name, found.Listings[dir]); err != nil {
				return err
			}
		}
		roots[name] = n
	}
	id, err := join(batch, found.Listings[s.project], roots)
	if err != nil {
		return err
	}
	return finish(batch, id, found.Skips)
}

func (s *Store) writeRoot(batch *objects.Batch, name string, listing tree.Listing) (plumbing.Hash, error) {
	if !isGit(name) {
		return tree.Write(batch, listing)
	}
	config, all := harmlessConfig(s.locate(name).Path())
	unsaved := unsavedIn(s.locate(name))
	if !all {
		unsaved = append(unsaved, unsavedConfig)
	}
	for _, name := range unsaved {
		listing[name] = tree.Node{Kind: tree.LeftOut, Why: tree.Control}
	}
	if len(config) > 0 {
		id, err := batch.Put(plumbing.BlobObject, config)
		if err != nil {
			return id, err
		}
		listing["config"] = tree.Node{Kind: tree.File, Perm: 0o644, Hash: id}
	}
	return tree.Write(batch, listing)
}

func (s *Store) inspect(ctx context.Context) (err error) {
	if s.care != nil {
		return nil
	}
	var care Care
	if s.opts.Inspect != nil {
		if care, err = s.opts.Inspect(ctx, s.opts.Folders); err != nil {
			return err
		}
	}
	s.care = &care
	s.scanner.Surveys = care.Surveys
	s.scanner.Hide(care.Hidden, []string{s.opts.History, s.opts.Records}, care.Secret)
	return nil
}
