// Package transcript saves a project's conversations as they go.
//
// A conversation is a file of JSON lines that only grows: a header, and then a
// line for each change. So a crash costs at most the last line, and a position
// in the file stands for the conversation as it then was.
package transcript

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"time"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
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
