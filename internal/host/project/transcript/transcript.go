// Package transcript saves a project's conversations as they go.
//
// A conversation is a file of JSON lines that only grows: a header, and then a
// line for each change. So a crash costs at most the last line, and a position
// in the file stands for the conversation as it then was.
package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

const version = 1

// End is the position after all that has been saved.
const End = math.MaxInt64

// header is the first line.
type header struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Title is the start of the first prompt.
	Title string `json:"title"`
	Tag   string `json:"tag,omitempty"`
}

// step is any later line: it keeps so many messages, and adds to them.
type step struct {
	Keep int            `json:"keep"`
	Add  []chat.Message `json:"add,omitempty"`
}

func readHeader(path string, lines *bufio.Reader) (h header, size int64, err error) {
	line, err := lines.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &h)
	}
	switch {
	case err != nil:
		return h, 0, damaged(path, err)
	case h.Version != version:
		return h, 0, hint.Errorf("%s: format version %d is not version %d, which this iflow reads", path, h.Version, version).
			Try("use the release that wrote it, or a later one")
	}
	return h, int64(len(line)), nil
}

func damaged(path string, cause error) error {
	return hint.Errorf("the conversation in %s is damaged: %w", path, cause).Try("delete it")
}

// replay returns the messages at a position, and where the last whole line ends.
func replay(path string, position int64) (messages []chat.Message, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	lines := bufio.NewReader(io.LimitReader(file, position))
	if _, size, err = readHeader(path, lines); err != nil {
		return nil, 0, err
	}
	for {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && (position == End || position == size):
			return messages, size, nil
		case err != nil:
			return nil, 0, damaged(path, err)
		}
		var s step
		if err := json.Unmarshal(line, &s); err != nil {
			return nil, 0, damaged(path, err)
		}
		if s.Keep < 0 || s.Keep > len(messages) {
			return nil, 0, damaged(path, errors.New("a line is missing"))
		}
		messages, size = append(messages[:s.Keep], s.Add...), size+int64(len(line))
	}
}

// stepBetween returns the change from one list of messages to another.
func stepBetween(before, after []chat.Message) step {
	keep := 0
	for keep < min(len(before), len(after)) && before[keep].Equal(after[keep]) {
		keep++
	}
	return step{keep, after[keep:]}
}

// Log is a conversation that this process alone may add to, until it closes it.
// Its methods are for one goroutine at a time.
type Log struct {
	header header
	path   string
	lock   *flock.Flock
	file   *os.File // nil until there is something to write
	size   int64
	saved  []chat.Message
}

// New begins a conversation, which leaves no file until it has a message.
func (d Dir) New() *Log { return d.NewAs(uuid.New()) }

// NewAs is [Dir.New] for an ID that was given out beforehand.
func (d Dir) NewAs(id uuid.UUID) *Log { return d.log(id.String()) }

func (d Dir) log(id string) *Log {
	path := d.path(id)
	return &Log{header: header{Version: version, ID: id, Started: time.Now().UTC()}, path: path, lock: flock.New(path + ".lock")}
}

// Open takes up a saved conversation.
func (d Dir) Open(id string) (l *Log, err error) {
	l = d.log(id)
	if err := l.claim(); err != nil {
		return nil, err
	}
	if l.saved, l.size, err = replay(l.path, End); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) claim() error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	free, err := l.lock.TryLock()
	if err == nil && !free {
		return hint.Errorf("conversation %s: another iflow has it open", l.ID()).Try("end that one first")
	}
	return err
}

// ID returns the conversation's unique name.
func (l *Log) ID() string { return l.header.ID }

// Messages returns what was last saved.
func (l *Log) Messages() []chat.Message { return slices.Clone(l.saved) }

// Position returns the place at which [Dir.Read] finds what was last saved.
func (l *Log) Position() int64 { return l.size }

// Save appends the difference from what was last saved. After an error it may be
// called again.
func (l *Log) Save(messages []chat.Message) error {
	change := stepBetween(l.saved, messages)
	if change.Keep == len(l.saved) && len(change.Add) == 0 {
		return nil
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false) // so that a reply's own blocks come back byte for byte
	if l.size == 0 {
		const titleCells = 80
		start := strings.TrimSpace(messages[0].Text[:min(len(messages[0].Text), 1<<10)])
		typed, _, _ := strings.Cut(start, "\n\n[") // what iflow has added follows in brackets
		l.header.Title = plain.Line(typed, titleCells)
		if err := errors.Join(l.claim(), encoder.Encode(l.header)); err != nil {
			return err
		}
	}
	if err := encoder.Encode(change); err != nil {
		return err
	}
	if err := l.append(lines.Bytes()); err != nil {
		return err
	}
	l.saved = append(l.saved[:change.Keep], change.Add...)
	return nil
}

// append first cuts off the part of a line that a crash or a full disk has left.
func (l *Log) append(lines []byte) (err error) {
	if l.file == nil {
		if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
		err = l.file.Truncate(l.size)
	}
	if err == nil {
		_, err = l.file.WriteAt(lines, l.size)
	}
	if err != nil {
		l.file.Close()
		l.file = nil
		return err
	}
	l.size += int64(len(lines))
	return nil
}

// Close lets others take the conversation up.
func (l *Log) Close() (err error) {
	if l.file != nil {
		err, l.file = l.file.Close(), nil
	}
	return errors.Join(err, l.lock.Unlock())
}
