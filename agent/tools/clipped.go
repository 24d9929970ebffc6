package tools

// This file keeps what a tool has clipped for the model from being written in place of the data.

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"iflow/agent/tools/internal/text"
	"iflow/internal/shared/lazy"
)

// clipMark matches every mark that iflow leaves where it has shortened something for the model.
var clipMark = lazy.Regexp(`\[(… \d+ characters? cut[^\]\n]*|Lines \d+-\d+ of \d+\.[^\]\n]*|\d+ bytes omitted;[^\]\n]*|The rest is cut off\.|… cut here to save room …)\]`)

// checkNoMarks refuses an edit that adds such a mark to a file.
func checkNoMarks(before, after string) error {
	for _, mark := range clipMark().FindAllString(after, -1) {
		if strings.Count(after, mark) > strings.Count(before, mark) {
			return fmt.Errorf("%q is a note on what you were not shown, and would take the place of that; "+
				"change only what you have seen, with replace, or use run_shell_command", mark)
		}
	}
	return nil
}

// checkUnclipped refuses a file's new contents if they stop where read_file stops, even without its marks.
func checkUnclipped(before, after string) error {
	const sample = 200 // bytes that tell one long line from another
	number := 0
	for line := range strings.Lines(before) {
		line = strings.TrimSpace(line)
		if number++; len(line) > maxLineChars && utf8.RuneCountInString(line) > maxLineChars &&
			!strings.Contains(after, line) && strings.Contains(after, line[:sample]) && !strings.Contains(after, line[len(line)-sample:]) {
			return fmt.Errorf("line %d is longer than read_file shows, and its end would be lost; change the parts that you have seen, with replace", number)
		}
	}
	_, shown, total := readFile{}.cut(before)
	if shown == total {
		return nil
	}
	lines := text.Lines(before)
	const telling = 3 // lines
	end, rest := strings.Join(lines[shown-min(shown, telling):shown], ""), strings.Join(lines[shown:], "")
	if len(after) < len(before)-len(rest)/2 && strings.HasSuffix(strings.TrimSpace(after), strings.TrimSpace(end)) {
		return errors.New("the content ends where the first page of read_file does, so the rest would be lost; change parts with replace")
	}
	return nil
}
