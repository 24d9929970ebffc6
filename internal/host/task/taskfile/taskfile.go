// Package taskfile reads the JSON Lines of "iflow task start --from".
package taskfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/host/task/roster"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

const (
	maxLine = 8 << 20
	// maxNamed is how many bad lines are described.
	maxNamed = 20
)

// ErrInvalid marks a file, or a shard of one, that cannot be used.
var ErrInvalid = errors.New("bad task file")

// Task is one line.
type Task struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
	// Dir, if set, is the real path of a folder.
	Dir  string `json:"dir"`
	Line int    `json:"-"`
}

// File says how to read one.
type File struct {
	// Name is for messages.
	Name string
	// Base is where a relative "dir" begins, and Home what "~" in one means.
	Base, Home string
	// Vet, if set, is asked about each task that is well formed.
	Vet func(Task) error
}

// Read returns the tasks, or an error that names the lines which are bad.
func (f File) Read(r io.Reader) (tasks []Task, err error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	var problems []string
	seen, number := map[string]int{}, 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))) // files that were joined have a mark each
		if len(line) == 0 {
			continue
		}
		t, err := f.parse(line)
		if first, taken := seen[roster.Fold(t.Name)]; err == nil && taken {
			err = fmt.Errorf("the name %q is on line %d too", t.Name, first)
		} else if t.Line = number; err == nil {
			if seen[roster.Fold(t.Name)] = number; f.Vet != nil {
				err = f.Vet(t)
			}
		}
		if tasks = append(tasks, t); err != nil {
			problems = append(problems, fmt.Sprintf("line %d: %s", number, hint.Inline(err)))
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		problems = append(problems, fmt.Sprintf("line %d: it is over the limit of %d MiB", number, maxLine>>20))
	} else if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrInvalid, f.Name, err)
	}
	if len(problems) > maxNamed {
		problems = append(problems[:maxNamed], fmt.Sprintf("and %d more", len(problems)-maxNamed))
	} else if tasks == nil && problems == nil {
		problems = []string{"it has no task"}
	}
	if problems != nil {
		return nil, hint.Errorf("%w %s, so nothing was started:\n  %s", ErrInvalid, f.Name, strings.Join(problems, "\n  ")).
			Try(`each line is one task, as in {"name": "docs", "prompt": "mend the links", "dir": "site"}; "dir" may be left out`)
	}
	return tasks, nil
}

func (f File) parse(line []byte) (t Task, err error) {
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return t, errors.New("it is not UTF-8, nor UTF-16 with a byte order mark")
	} else if line[0] != '{' {
		return t, errors.New("it is not a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&t)
	switch wrong, isType := errors.AsType[*json.UnmarshalTypeError](err); {
	case isType:
		return t, fmt.Errorf("%q must be a string, and is a JSON %s", wrong.Field, wrong.Value)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return t, errors.New("the object does not end on this line")
	case err != nil:
		return t, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case decoder.InputOffset() < int64(len(line)):
		return t, errors.New("something follows the object")
	case t.Name == "":
		return t, errors.New(`it has no "name"`)
	case strings.TrimSpace(t.Prompt) == "":
		return t, errors.New(`it has no "prompt"`)
	}
	if err := roster.CheckName(t.Name); err != nil || t.Dir == "" {
		return t, err
	}
	dir := paths.From(f.Base, paths.ExpandHome(t.Dir, f.Home))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return t, fmt.Errorf(`"dir": %q is not a folder`, dir)
	}
	if t.Dir = paths.Real(dir); t.Dir == f.Base {
		t.Dir = ""
	}
	return t, nil
}

// Shard is one of Count parts of a file, numbered from 0. The zero value is all of it.
type Shard struct{ Index, Count int }

// ParseShard takes "I/N", or nothing.
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	i, badIndex := strconv.Atoi(index)
	n, badCount := strconv.Atoi(count)
	if text != "" && (badIndex != nil || badCount != nil || i < 0 || i >= n) {
		return Shard{}, hint.Errorf("%w: there is no shard %q", ErrInvalid, text).Try("count from 0: the shards of four are 0/4, 1/4, 2/4 and 3/4")
	}
	return Shard{i, n}, nil
}

// Of deals the tasks out in turn, and returns the shard's.
func (s Shard) Of(tasks []Task) (own []Task) {
	for i := s.Index; i < len(tasks); i += max(s.Count, 1) {
		own = append(own, tasks[i])
	}
	return own
}
