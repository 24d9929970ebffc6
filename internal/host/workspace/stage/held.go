package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

const (
	heldVersion = 1
	// maxHeld bounds the changes that are held for one run. The rest stay in its stage.
	maxHeld = 10_000
)

// keeping is what becomes of a change that does not land.
type keeping int

const (
	// notKept is only told of.
	notKept keeping = iota
	// offered is held for the user to accept.
	offered
	// forced is held too, and would replace what the user has made.
	forced
)

// Held is the changes of one run that wait for the user to decide on them. It is stored.
type Held struct {
	Version int
	Time    time.Time
	ByPath  map[string]Item

	dir     string
	stored  time.Time // when the file last changed, as we know it
	changed bool
}

// Items returns them, by path.
func (h *Held) Items() (items []Item) {
	for _, path := range keys(h.ByPath) {
		items = append(items, h.ByPath[path])
	}
	return items
}

// Item is one of them.
type Item struct {
	// Folder is the workspace folder that Name lies in.
	Folder string
	Name   string
	Why    string
	// Was is what the folder had, and Now what the sandbox made.
	Was tree.Entry
	Now tree.Entry
	// Replaces is set if it would take the place of the user's own version.
	Replaces bool
	// Adds is set if its content is settings to add to git's file.
	Adds bool
}

// Path is where the item would land.
func (i Item) Path() string { return filepath.Join(i.Folder, filepath.FromSlash(i.Name)) }

func (h *Held) content(i Item) string { return filepath.Join(h.dir, state.Hash(i.Path())) }

func (h *Held) add(item Item, c tree.Change) error {
	earlier, replaces := h.ByPath[item.Path()]
	if !replaces && len(h.ByPath) >= maxHeld || c.Size > disk.Free(filepath.Dir(filepath.Dir(h.dir)))/roomDivisor {
		return errors.New("there is no room to hold it")
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	if c.Kind == tree.File || c.Kind == tree.Link {
		draft := h.content(item) + ".new"
		defer os.Remove(draft)
		file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(c.Content(file), file.Close()); err != nil {
			return err
		}
		if h.setAside(earlier); os.Rename(draft, h.content(item)) != nil {
			return errors.New("it could not be stored")
		}
	} else {
		h.setAside(earlier)
	}
	h.ByPath[item.Path()], h.changed = item, true
	return nil
}

// setAside keeps a version that has lost to the user's under a name of its own, since the
// sandbox's next one starts from the user's and may lack its work.
func (h *Held) setAside(item Item) {
	const versions = 9
	aside := Item{Folder: item.Folder, Why: "it is an earlier version of " + strconv.Quote(item.Name), Now: item.Now}
	for n := 1; n <= versions && item.Replaces && item.Now.Kind == tree.File; n++ {
		aside.Name = fmt.Sprintf("%s.~%d~", item.Name, n)
		if _, taken := h.ByPath[aside.Path()]; !taken && os.Rename(h.content(item), h.content(aside)) == nil {
			h.ByPath[aside.Path()] = aside
			return
		}
	}
}

// withdraw drops a change that the sandbox has taken back. One that met the user's own stays.
func (h *Held) withdraw(path string) {
	if item, found := h.ByPath[path]; found && !item.Replaces {
		h.remove(item)
	}
}

func (h *Held) remove(item Item) {
	_ = os.Remove(h.content(item)) // or it goes with the folder
	delete(h.ByPath, item.Path())
	h.changed = true
}

func (h *Held) file() string { return filepath.Join(h.dir, "list") }

func (h *Held) save() error {
	if !h.changed {
		return nil
	}
	defer func() { h.stored = disk.Changed(h.file()) }()
	if h.changed = false; len(h.ByPath) == 0 {
		return os.RemoveAll(h.dir)
	}
	return saveGob(h.file(), h)
}

func newHeld(dir string) *Held {
	return &Held{Version: heldVersion, Time: time.Now(), ByPath: map[string]Item{}, dir: dir}
}

func loadHeld(dir string) (*Held, error) {
	h := newHeld(dir)
	h.stored = disk.Changed(h.file())
	switch stored, err := loadGobs[Held](h.file()); {
	case errors.Is(err, fs.ErrNotExist):
	case len(stored) != 1 || stored[0].Version != heldVersion:
		return nil, hint.Errorf("%s is damaged, or of another release", h.file()).Try("use the release that wrote it, or delete its folder")
	default:
		h.Time, h.ByPath = stored[0].Time, stored[0].ByPath
	}
	return h, nil
}

// refresh notices what the user has applied or discarded during the run.
func (h *Held) refresh() {
	if !h.changed && !disk.Changed(h.file()).Equal(h.stored) {
		if now, err := loadHeld(h.dir); err == nil {
			*h = *now
		}
	}
}

// change returns an item as it would be made in its folder.
func (h *Held) change(item Item, folder *tree.Tree) (c tree.Change, err error) {
	if item.Now.Kind != tree.File && item.Now.Kind != tree.Link {
		return tree.Change{Name: item.Name, Entry: item.Now}, nil
	}
	c, err = tree.FromFile(item.Name, item.Now.Perm, h.content(item))
	if c.Kind = item.Now.Kind; err != nil || !item.Adds {
		return c, err
	}
	users := folder.Read(item.Name)
	text, textErr := users.Bytes(repo.MaxConfig)
	more, err := c.Bytes(repo.MaxConfig)
	if users.Kind == tree.File {
		c.Perm = users.Perm
	}
	return c.With(repo.Appended(text, more)), errors.Join(err, textErr)
}

// each visits some items, each with its folder as it now is.
func (h *Held) each(ctx context.Context, items []Item, visit func(Item, *tree.Tree) error) error {
	folders := map[string]*tree.Tree{}
	for _, item := range items {
		if folders[item.Folder] == nil {
			folder, err := tree.Open(item.Folder)
			if err != nil {
				return err
			}
			defer folder.Close()
			if _, err := folder.Scan(ctx, true); err != nil {
				return err
			}
			folders[item.Folder] = folder
		}
		if err := visit(item, folders[item.Folder]); err != nil {
			return fmt.Errorf("%q: %w", item.Name, err)
		}
	}
	return nil
}

// conflicts returns those of some items that would replace what the user has made.
func (h *Held) conflicts(ctx context.Context, items []Item) (conflicts []Item, err error) {
	err = h.each(ctx, items, func(item Item, folder *tree.Tree) error {
		if item.Replaces || !item.Adds && folder.At(item.Name) != item.Was {
			conflicts = append(conflicts, item)
		}
		return nil
	})
	return conflicts, err
}

// Accept makes some of the changes. Unless force is set, it makes none if one would replace what the user has made.
func (h *Held) Accept(ctx context.Context, items []Item, force bool) error {
	if conflicts, err := h.conflicts(ctx, items); err != nil {
		return err
	} else if len(conflicts) > 0 && !force {
		return hint.Errorf("nothing was applied: %q would replace your own version", conflicts[0].Name).
			Try("run iflow changes apply %s in a terminal, with the other paths or --force", filepath.Base(h.dir))
	}
	err := h.each(ctx, items, func(item Item, folder *tree.Tree) error {
		c, err := h.change(item, folder)
		if err == nil && (c.Kind != tree.Absent || folder.At(c.Name).Kind != tree.Absent) {
			if err = folder.MakeFolders(c.Name); err == nil {
				_, err = folder.Put(c)
			}
		}
		if err == nil {
			h.remove(item)
		}
		return err
	})
	return errors.Join(err, h.save())
}

func (h *Held) diff(ctx context.Context, w io.Writer, hidden []string) error {
	return h.each(ctx, h.Items(), func(item Item, folder *tree.Tree) error {
		before := folder.Read(item.Name)
		after, err := h.change(item, folder)
		if err != nil {
			return err
		}
		if item.Adds { // the rest of the file may have credentials
			before = tree.Text(item.Name, item.Now.Perm, nil)
			after, err = tree.FromFile(item.Name, item.Now.Perm, h.content(item))
		} else if paths.WithinAny(item.Path(), hidden) {
			before = tree.Text(item.Name, before.Perm, nil)
		}
		if err == nil {
			_, err = fmt.Fprintf(w, "# held: %s\n%s", item.Why, diff(before, after))
		}
		return err
	})
}
