package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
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
func (d Dir) New() *Log { return d.log(uuid.NewString()) }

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
