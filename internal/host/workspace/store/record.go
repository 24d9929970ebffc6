package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agext/levenshtein"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
)

const (
	recordVersion = 2
	extension     = ".json"
	timeLayout    = "2006-01-02T15-04-05.000Z"
	maxSubject    = 1 << 10
	// maxArgs bounds the copy of a call's arguments. The conversation has them whole.
	maxArgs = 2 << 10
)

type record struct {
	Version int `json:"version"`
	Checkpoint
	// Project is where the project was, for a record that names a file.
	Project string `json:"project,omitempty"`
}

var unfit = lazy.Regexp(`[^\pL\pN._-]+`)

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// nameFor joins the time, the file or label if there is one, and the tool.
func nameFor(c Checkpoint) string {
	name, words := strings.Replace(c.Time.Format(timeLayout), ".", "_", 1), []string{c.Tool}
	if c.File != "" {
		words = []string{filepath.Base(c.File), c.Tool}
	} else if c.Tool == Manual && c.Subject != "" {
		words = []string{c.Subject, c.Tool}
	}
	for _, word := range words {
		name += "-" + unfit().ReplaceAllString(clip(word, 64), "_")
	}
	return name
}

func timeOf(name string) (time.Time, error) {
	return time.Parse(timeLayout, strings.Replace(clip(name, len(timeLayout)), "_", ".", 1))
}

// names returns those of the records, oldest first.
func (s *Store) names() (names []string, err error) {
	entries, err := os.ReadDir(s.opts.Records)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), extension); ok && name != "" && name[0] == '2' {
			names = append(names, name)
		}
	}
	return names, err
}

// stamp gives a checkpoint a time and a name after those of the one before,
// whatever the clock does. The records are listed once, since they are many.
func (s *Store) stamp(c *Checkpoint, now time.Time) {
	if s.last.IsZero() {
		if names, _ := s.names(); len(names) > 0 { // writing the record meets the same error
			s.last, _ = timeOf(names[len(names)-1])
		}
	}
	for taken := true; taken; {
		c.Time = slices.MaxFunc([]time.Time{now.UTC().Truncate(time.Millisecond), s.last.Add(time.Millisecond)}, time.Time.Compare)
		c.Name, s.last = nameFor(*c), c.Time
		_, err := os.Lstat(s.recordPath(c.Name))
		taken = err == nil // by another process
	}
}

func (s *Store) recordPath(name string) string { return filepath.Join(s.opts.Records, name+extension) }

func (s *Store) record(c Checkpoint) error {
	if c.Subject = clip(c.Subject, maxSubject); c.Call != nil {
		call := *c.Call
		call.Args, call.Extra, c.Call = clip(call.Args, maxArgs), nil, &call
	}
	r := record{Version: recordVersion, Checkpoint: c}
	if c.File != "" {
		r.Project = s.opts.Folders[0]
	}
	content, err := json.Marshal(r)
	if err == nil {
		err = os.MkdirAll(s.opts.Records, 0o700)
	}
	if err != nil {
		return err
	}
	return replace(s.recordPath(c.Name), append(content, '\n'))
}

func (s *Store) read(name string) (r record, err error) {
	content, err := os.ReadFile(s.recordPath(name))
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(content, &r)
	r.Name = name
	switch {
	case r.Version > recordVersion:
		err = hint.Errorf("checkpoint %s: format version %d is newer than version %d, which this iflow reads", name, r.Version, recordVersion).
			Try("use the release that wrote it, or a later one")
	case err != nil || r.Version < 1:
		err = hint.Errorf("checkpoint %s: its record is damaged", name).Try("try another checkpoint")
	case r.Project != "":
		s.follow(r.Project, &r.Note)
	}
	return r, err
}

// follow corrects the paths of a note that was made when the project was elsewhere.
func (s *Store) follow(was string, note *Note) {
	move := func(path string) string {
		if name, err := filepath.Rel(was, path); err == nil && filepath.IsLocal(name) {
			return filepath.Join(s.project, name)
		}
		return path
	}
	if note.File = move(note.File); note.Call != nil {
		for i, path := range note.Call.OtherFiles {
			note.Call.OtherFiles[i] = move(path)
		}
	}
}

// List returns the checkpoints, newest first.
func (s *Store) List() ([]Checkpoint, error) {
	names, err := s.names()
	list := make([]Checkpoint, 0, len(names))
	for _, name := range slices.Backward(names) {
		switch r, err := s.read(name); {
		case err == nil:
			list = append(list, r.Checkpoint)
		case !errors.Is(err, fs.ErrNotExist): // or it was pruned just now
			taken, _ := timeOf(name)
			list = append(list, Checkpoint{Name: name, Time: taken, Problem: err.Error()})
		}
	}
	return list, err
}

// Find takes a name, a unique part of one, or a number in the list.
func (s *Store) Find(name string) (Checkpoint, error) {
	names, err := s.names()
	if err != nil {
		return Checkpoint{}, err
	}
	slices.Reverse(names)
	name = strings.TrimSuffix(name, extension)
	fitting := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return !strings.Contains(n, name) })
	switch number, err := strconv.Atoi(name); {
	case err == nil && 1 <= number && number <= len(names):
		fitting = names[number-1 : number]
	case err == nil:
		return Checkpoint{}, hint.Errorf("%w: number %d, in a list of %d", ErrUnknown, number, len(names)).Try("see iflow checkpoint list")
	case slices.Contains(names, name):
		fitting = []string{name}
	}
	if len(fitting) == 1 {
		r, err := s.read(fitting[0])
		return r.Checkpoint, err
	}

	problem := fmt.Sprintf("%q is a part of %d names, so give more of one", name, len(fitting))
	if len(fitting) == 0 {
		problem, fitting = strconv.Quote(name), names
		slices.SortStableFunc(fitting, func(a, b string) int { return distance(a, name) - distance(b, name) })
	}
	next := "see iflow checkpoint list"
	if len(fitting) > 0 {
		next = "the nearest are\n  " + strings.Join(fitting[:min(len(fitting), 5)], "\n  ")
	}
	return Checkpoint{}, hint.Errorf("%w: %s", ErrUnknown, problem).Try("%s", next)
}

// distance does not hold it against a name that only a part of it was given.
func distance(name, given string) int {
	return levenshtein.Distance(name, given, nil) - max(0, len(name)-len(given))
}
