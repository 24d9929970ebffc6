package transcript

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

const extension = ".jsonl"

// ErrUnknown means that a name fits no conversation, or several.
var ErrUnknown = errors.New("no such conversation")

// Dir is the folder of one project's conversations.
type Dir string

// Info describes a saved conversation.
type Info struct {
	ID, Title string
	// Tag is the name that the user saved it under, if any.
	Tag              string
	Started, Updated time.Time
	// Problem says why it cannot be read, if it cannot.
	Problem error
}

func (d Dir) path(id string) string { return filepath.Join(string(d), filepath.Base(id)+extension) }

// List returns the conversations, the last to be used first.
func (d Dir) List() ([]Info, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []Info
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), extension)
		if stat, err := entry.Info(); ok && err == nil && stat.Size() > 0 {
			h, err := d.header(id)
			list = append(list, Info{id, h.Title, h.Tag, h.Started, stat.ModTime(), err})
		}
	}
	slices.SortFunc(list, func(a, b Info) int { return b.Updated.Compare(a.Updated) })
	return list, nil
}

func (d Dir) header(id string) (header, error) {
	file, err := os.Open(d.path(id))
	if err != nil {
		return header{}, err
	}
	defer file.Close()
	h, _, err := readHeader(file.Name(), bufio.NewReader(file))
	return h, err
}

// Find takes "latest", a tag, a number in the list, or the start of an ID.
func (d Dir) Find(name string) (Info, error) {
	list, err := d.List()
	if err != nil {
		return Info{}, err
	}
	var fitting []Info
	for i, info := range list {
		if name == strconv.Itoa(i+1) || info.Tag == "" && name == "latest" || info.Tag != "" && name == info.Tag {
			return info, nil
		}
		const leastID = 4 // so that a wrong number is not taken for one
		if len(name) >= leastID && strings.HasPrefix(info.ID, name) {
			fitting = append(fitting, info)
		}
	}
	if len(fitting) == 1 {
		return fitting[0], nil
	}
	return Info{}, hint.Errorf("%w: %q fits %d of the %d saved in this folder", ErrUnknown, name, len(fitting), len(list)).Try("see iflow --list-sessions")
}

// Read returns a conversation as it was at a [Log.Position], or at its [End].
func (d Dir) Read(id string, position int64) ([]chat.Message, error) {
	if position == 0 {
		return nil, nil
	}
	messages, _, err := replay(d.path(id), position)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %s has been deleted", ErrUnknown, id)
	}
	return messages, err
}

// Tag saves a copy of some messages under a name, in place of any that had it.
// Such a copy never expires.
func (d Dir) Tag(tag string, messages []chat.Message) error {
	if _, err := strconv.Atoi(tag); err == nil || tag == "" || tag == "latest" {
		return hint.Errorf("%q cannot be a tag", tag).Try(`use a word other than "latest"`)
	}
	if len(messages) == 0 {
		return errors.New("nothing has been said yet")
	}
	earlier, _ := d.Find(tag) // most often there is none
	l := d.New()
	l.header.Tag = tag
	if err := errors.Join(l.Save(messages), l.Close()); err != nil || earlier.Tag != tag {
		return err
	}
	return d.Delete(earlier.ID)
}

// Delete removes a conversation, unless it is open.
func (d Dir) Delete(id string) error {
	l := d.log(id)
	if err := l.claim(); err != nil {
		return err
	}
	return errors.Join(os.Remove(l.path), l.Close(), os.Remove(l.lock.Path()))
}

// Expire deletes the conversations without a tag that were last used before a time.
func (d Dir) Expire(before time.Time) {
	entries, _ := os.ReadDir(string(d)) // what stays is tried again next time
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), extension)
		if stat, err := entry.Info(); ok && err == nil && stat.ModTime().Before(before) {
			if h, err := d.header(id); err == nil && h.Tag == "" {
				_ = d.Delete(id)
			}
		}
	}
}
