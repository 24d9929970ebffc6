package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"iflow/agent/tools/internal/text"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
)

// A change returns the new state of a file, which is empty unless it exists,
// and a sentence on what it did.
type change func(before text.File, exists bool) (after text.File, summary string, err error)

// An editor is a request that changes the file that is its subject.
type editor interface {
	request
	encoding() text.Encoding
	apply(before text.File, exists bool) (text.File, string, error)
}

// edit changes a file, wholly or not at all.
func (s *Set) edit(e editor) (chat.Result, error) {
	return s.withFile(e.subject(), func(file *workspace.Path, old []byte, exists bool) (chat.Result, error) {
		data, result, err := change(e.apply).to(old, exists, e.encoding())
		switch {
		case err != nil:
			return chat.Result{}, fmt.Errorf("%s was not changed: %w", file.Name, err)
		case exists && bytes.Equal(data, old):
			return chat.Result{Text: file.Name + " already reads that way, so it was not changed."}, nil
		}
		if err := file.Write(data); err != nil {
			return chat.Result{}, err
		}
		result.Text = file.Name + ": " + result.Text
		return result, nil
	})
}

// withFile hands a file and its contents to use, while no other edit runs.
func (s *Set) withFile(name string, use func(file *workspace.Path, old []byte, exists bool) (chat.Result, error)) (chat.Result, error) {
	s.editing.Lock()
	defer s.editing.Unlock()
	file, err := s.workspace.Open(name)
	if err != nil {
		return chat.Result{}, err
	}
	defer file.Close()
	old, err := file.Read(s.filter(allIgnoreFiles))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return chat.Result{}, err
	}
	return use(file, old, err == nil)
}

// to returns the bytes that are to replace old, and what to report once they have.
func (c change) to(old []byte, exists bool, encoding text.Encoding) ([]byte, chat.Result, error) {
	before, err := encoding.Parse(old)
	if err != nil {
		return nil, chat.Result{}, err
	}
	after, summary, err := c(before, exists)
	if err == nil {
		err = checkNoMarks(before.Text(), after.Text())
	}
	if err != nil {
		return nil, chat.Result{}, err
	}
	data, err := after.Bytes()
	added, removed := text.Changes(before, after)
	return data, chat.Result{Text: summary, LinesAdded: added, LinesRemoved: removed}, err
}

// placeholder matches a line such as "// ... rest of the code ...".
var placeholder = sync.OnceValue(func() *regexp.Regexp {
	const (
		opening  = `^[\s/#*<!;(\[{-]*`
		closing  = `[\s/*>)\]}.-]*$`
		ellipsis = `(?:\.\.\.|…)[\s(]*`
		stands   = `(?:rest of|remaining|existing|unchanged|previous) [\w ]{0,40}`
	)
	return regexp.MustCompile(`(?i)` + opening + `(?:` + ellipsis + stands + `|` + stands + ellipsis + `)` + closing)
})

// checkComplete refuses a replacement that is shorter than the original and
// only alludes to the text that it drops.
func checkComplete(original, replacement string) error {
	if len(replacement) >= len(original) {
		return nil
	}
	for line := range strings.Lines(replacement) {
		if line = strings.TrimSpace(line); placeholder().MatchString(line) && !strings.Contains(original, line) {
			return fmt.Errorf("the line %q would take the place of the text that it stands for; write that text out, or replace a smaller piece", line)
		}
	}
	return nil
}
