package tools

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"iflow/agent/tools/internal/text"
	"iflow/internal/shared/chat"
)

const (
	// maxHintLines is how much of the file a failed replacement shows.
	maxHintLines = 40
	// maxPlaces is how many occurrences a message gives the lines of.
	maxPlaces = 10
	// maxShownLines is how much of the file a replacement shows once it is made.
	maxShownLines = 12
)

type replace struct {
	Path        string `name:"file_path,absolute_path,path" required:"true" doc:"The file, absolute or relative to the working directory."`
	Instruction string `name:"instruction" doc:"One sentence on the purpose of the change."`
	Old         string `name:"old_string" required:"true" object:"verbatim" doc:"The text to find, exactly as the file has it."`
	New         string `name:"new_string" required:"true" object:"verbatim" doc:"The text to put in its place."`
	All         bool   `name:"allow_multiple,replace_all" doc:"Replace every occurrence, instead of requiring exactly one."`
	Encoding    string `name:"encoding" doc:"Only if not UTF-8, e.g. gbk."`

	Expected int `name:"expected_replacements" min:"1"`
}

func (r replace) subject() string { return r.Path }

func (r replace) validate() error {
	if r.Old == r.New && r.Old != "" {
		return errors.New("old_string and new_string are the same")
	}
	return r.encoding().Check()
}

func (r replace) encoding() text.Encoding { return text.Encoding(r.Encoding) }

func (r replace) run(_ context.Context, s *Set) (chat.Result, error) {
	return s.edit(r)
}

func (r replace) apply(before text.File, exists bool) (text.File, string, error) {
	switch {
	case r.Old == "" && before.Text() == "":
		return writeFile{Content: r.New}.apply(before, exists)
	case r.Old == "":
		return before, "", errors.New("an empty old_string creates a file, but this one exists; give the text to replace, or use write_file")
	case !exists:
		return before, "", syscall.ENOENT
	}
	matches := before.Find(r.Old, r.New)
	if err := errors.Join(r.checkMatches(before, matches), checkComplete(r.Old, r.New)); err != nil {
		return before, "", err
	}
	summary := "replaced " + occurrences(matches) + "."
	if matches[0].Loose {
		summary += " The whitespace of old_string differed from the file's, so new_string was indented to suit."
	}
	after := before.Replace(matches)
	return after, summary + excerpt(after, matches[0].Line, len(text.Lines(r.New))), nil
}

// excerpt shows n lines of an edited file, with one more on each side, so that the
// model sees what it has really done.
func excerpt(file text.File, first, n int) string {
	lines := text.Lines(file.Text())
	from := max(0, first-2)
	to := min(len(lines), first+n, from+maxShownLines)
	if from >= to {
		return ""
	}
	return fmt.Sprintf(" Lines %d-%d are now:\n%s", from+1, to, clipLines(lines[from:to]))
}

func clipLines(lines []string) (clipped string) {
	for _, line := range lines {
		clipped += clipLine(line)
	}
	return clipped
}

func (r replace) checkMatches(file text.File, matches []text.Match) error {
	var made []text.Match // where the edit's result is already
	if strings.TrimSpace(r.New) != "" {
		made = file.Find(r.New, r.New)
	}
	switch {
	case len(matches) == 0 && made != nil:
		return fmt.Errorf("old_string is not in it, but new_string is (at line %s), so this edit may have been made already. %s", lineNumbers(made), nearest(file, r.Old))
	case len(matches) == 0:
		return errors.New("old_string is not in it; copy the text exactly. " + nearest(file, r.Old))
	case made != nil && !made[0].Loose && len(made)*strings.Count(r.New, r.Old) == len(matches):
		return fmt.Errorf("new_string is already there (at line %s), so this edit has been made; if you mean to double it, put all of that text in old_string", lineNumbers(made))
	case r.All:
		return nil
	case r.Expected > 1 && len(matches) != r.Expected:
		return fmt.Errorf("expected_replacements is %d, but old_string has %s; correct the number or the text", r.Expected, occurrences(matches))
	case r.Expected <= 1 && len(matches) > 1:
		return fmt.Errorf("old_string has %s; add neighbouring lines until it is unique, or set allow_multiple", occurrences(matches))
	}
	return nil
}

// nearest ends an error about text that a file lacks. It shows what the model
// probably meant, which saves it a read.
func nearest(file text.File, sought string) string {
	first, lines := file.Nearest(sought, maxHintLines)
	if len(lines) == 0 {
		return "Nothing comes close, so read the file again"
	}
	return fmt.Sprintf("The nearest, from line %d, is:\n%s", first, clipLines(lines))
}

// occurrences writes, for example, "2 occurrences (at line 4, 9)".
func occurrences(matches []text.Match) string {
	return fmt.Sprintf("%s (at line %s)", count(len(matches), "occurrence"), lineNumbers(matches))
}

func lineNumbers(matches []text.Match) string {
	var places []string
	for _, m := range matches[:min(len(matches), maxPlaces)] {
		places = append(places, strconv.Itoa(m.Line))
	}
	if len(matches) > maxPlaces {
		places = append(places, "…")
	}
	return strings.Join(places, ", ")
}
