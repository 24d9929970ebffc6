package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/project/state"
	"iflow/internal/host/workspace/stage/internal/repo"
	"iflow/internal/host/workspace/stage/internal/tree"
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

// Held is the changes of one run that wait for the user to decide on them.
type Held struct {
	Time  time.Time `json:"time"`
	Items []Item    `json:"items"`

	dir     string
	at      map[string]int // by path, once it is needed
	changed bool
}

// Item is one of them.
type Item struct {
	// Folder is the workspace folder that Name lies in.
	Folder string `json:"folder"`
	Name   string `json:"name"`
	Why    string `json:"why"`
	// Was is what the folder had, and Now what the sandbox made.
	Was tree.Entry `json:"was"`
	Now tree.Entry `json:"now"`
	// Replaces is set if it would take the place of the user's own version.
	Replaces bool `json:"replaces,omitempty"`
	// Adds is set if its content is settings to add to git's file.
	Adds bool `json:"adds,omitempty"`
}

// Path is where the item would land.
func (i Item) Path() string { return filepath.Join(i.Folder, filepath.FromSlash(i.Name)) }

func (h *Held) content(i Item) string { return filepath.Join(h.dir, state.Hash(i.Path())) }

func (h *Held) index() map[string]int {
	if h.at == nil {
		h.at = map[string]int{}
		for n, item := range h.Items {
			h.at[item.Path()] = n
		}
	}
	return h.at
}

func (h *Held) add(item Item, c tree.Change) error {
	n, replaces := h.index()[item.Path()]
	if !replaces && len(h.Items) >= maxHeld || c.Size > disk.Free(filepath.Dir(filepath.Dir(h.dir)))/2 {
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
		if err := os.Rename(draft, h.content(item)); err != nil {
			return err
		}
	}
	if h.changed = true; replaces {
		h.Items[n] = item
	} else {
		h.at[item.Path()], h.Items = len(h.Items), append(h.Items, item)
	}
	return nil
}

// withdraw drops a change that the sandbox has taken back. One that met the user's own stays.
func (h *Held) withdraw(path string) {
	if n, found := h.index()[path]; found && !h.Items[n].Replaces {
		h.remove(h.Items[n])
	}
}

func (h *Held) remove(item Item) {
	_ = os.Remove(h.content(item)) // or it goes with the folder
	h.Items, h.at, h.changed = slices.DeleteFunc(h.Items, func(i Item) bool { return i.Path() == item.Path() }), nil, true
}

func (h *Held) save() error {
	if !h.changed {
		return nil
	} else if h.changed = false; len(h.Items) == 0 {
		return os.RemoveAll(h.dir)
	}
	return state.Save(filepath.Join(h.dir, "held.json"), heldVersion, h)
}

func loadHeld(dir string) (*Held, error) {
	h, err := state.Load[Held](filepath.Join(dir, "held.json"), heldVersion)
	if h.dir = dir; errors.Is(err, fs.ErrNotExist) {
		h.Time, err = time.Now(), nil
	}
	return &h, err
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

// Conflicts returns those of some items that would replace what the user has made.
func (h *Held) Conflicts(ctx context.Context, items []Item) (conflicts []Item, err error) {
	err = h.each(ctx, items, func(item Item, folder *tree.Tree) error {
		if item.Replaces || !item.Adds && folder.At(item.Name) != item.Was {
			conflicts = append(conflicts, item)
		}
		return nil
	})
	return conflicts, err
}

// Accept makes some of the changes, whatever they replace.
func (h *Held) Accept(ctx context.Context, items []Item) error {
	err := h.each(ctx, slices.Clone(items), func(item Item, folder *tree.Tree) error {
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
	return h.each(ctx, h.Items, func(item Item, folder *tree.Tree) error {
		before := folder.Read(item.Name)
		after, err := h.change(item, folder)
		if err != nil {
			return err
		}
		if item.Adds || paths.WithinAny(item.Path(), hidden) {
			if before = (tree.Change{Name: item.Name}); item.Adds {
				after, err = tree.FromFile(item.Name, item.Now.Perm, h.content(item))
			}
		}
		if err == nil {
			_, err = fmt.Fprintf(w, "# held: %s\n%s", item.Why, diff(before, after))
		}
		return err
	})
}

// refusal is something to tell of.
type refusal struct {
	path, why string
	held      bool
}

func (p *pair) refuse(name, why string, how keeping) {
	p.news = append(p.news, refusal{p.folder.Abs(name), why, how != notKept})
}

// hold keeps a change for the user. If it cannot, the change stays in the stage.
func (p *pair) hold(c tree.Change, why string, how keeping) error {
	if c.Kind == tree.Special {
		return nil
	}
	err := p.held.add(Item{Folder: p.folder.Path, Name: c.Name, Why: why, Was: p.folder.At(c.Name), Now: c.Entry, Replaces: how == forced}, c)
	if err == nil {
		p.refuse(c.Name, why, how)
	} else if !errors.Is(err, tree.ErrChanged) {
		p.strand(c.Name, why+", and "+err.Error())
	}
	return err
}

// holdSettings adds to those that are held for the same file.
func (p *pair) holdSettings(name, why string, settings []byte) {
	item := Item{Folder: p.folder.Path, Name: name, Why: why, Adds: true}
	earlier, _ := os.ReadFile(p.held.content(item)) // most often there are none
	c := tree.Text(name, 0o644, repo.Appended(earlier, settings))
	how := offered
	if item.Now = c.Entry; p.held.add(item, c) != nil {
		how = notKept
	}
	p.refuse(name, why, how)
}

// Refused is a change that did not land.
type Refused struct {
	Path string `json:"path"`
	Why  string `json:"why"`
	// Held is set if "iflow changes" has it.
	Held bool `json:"held"`
}

// Refused returns what is held, and the first of what was only told of.
func (s *Stage) Refused() []Refused {
	all := []Refused{}
	for _, item := range s.held.Items {
		all = append(all, Refused{s.Short(item.Path()), item.Why, true})
	}
	return append(all, s.dropped...)
}

// Short leaves out the project's own path.
func (s *Stage) Short(path string) string {
	if rel, err := filepath.Rel(s.Folders[0], path); err == nil && filepath.IsLocal(rel) {
		path = rel
	}
	return filepath.ToSlash(path)
}

// tell says what has not landed, in one notice for each reason.
func (s *Stage) tell() {
	const shown, maxDropped = 5, 100
	var reasons []refusal
	byReason := map[refusal][]string{}
	for _, r := range s.news {
		reason, entry := refusal{why: r.why, held: r.held}, Refused{s.Short(r.path), r.why, false}
		if byReason[reason] == nil {
			reasons = append(reasons, reason)
		}
		byReason[reason] = append(byReason[reason], strconv.Quote(entry.Path))
		if !r.held && len(s.dropped) < maxDropped && !slices.Contains(s.dropped, entry) {
			s.dropped = append(s.dropped, entry)
		}
	}
	for _, reason := range reasons {
		names := slices.Compact(byReason[reason])
		text := strings.Join(names[:min(shown, len(names))], ", ")
		if len(names) > shown {
			text += fmt.Sprintf(" and %d more", len(names)-shown)
		}
		if text += " did not land: " + reason.why; reason.held {
			text += "\nhint: the user can see it with iflow changes diff " + s.ID()
		}
		s.care.Tell(text)
	}
	s.news = nil
}
