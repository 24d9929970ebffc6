package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"iflow/agent/tools/internal/text"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
)

const (
	defaultLines = 2000
	maxLineChars = 2000
	maxPageBytes = 128 << 10
	// maxImageBytes is what the strictest of the common model servers accepts.
	maxImageBytes = 5 << 20
	maxPDFBytes   = 10 << 20
)

type readFile struct {
	Path     string `name:"file_path,absolute_path,path" required:"true" doc:"The file, absolute or relative to the working directory."`
	Start    int    `name:"start_line" min:"1" doc:"The first line to return, counting from 1."`
	End      int    `name:"end_line" min:"1" doc:"The last line to return."`
	Encoding string `name:"encoding" doc:"Only if not UTF-8, e.g. gbk."`

	Offset int `name:"offset" min:"0"`
	Limit  int `name:"limit" min:"1"`
}

func (r readFile) subject() string { return r.Path }

// lines returns the range that is asked for, in either spelling.
func (r readFile) lines() (first, last int) {
	if first = r.Start; first == 0 {
		first = r.Offset + 1
	}
	switch {
	case r.End > 0:
		return first, r.End
	case r.Limit > 0:
		return first, first + r.Limit - 1
	}
	return first, first + defaultLines - 1
}

func (r readFile) validate() error {
	if first, last := r.lines(); last < first {
		return errors.New("end_line is before start_line")
	}
	return text.Encoding(r.Encoding).Check()
}

func (r readFile) run(_ context.Context, s *Set) (chat.Result, error) {
	return r.read(s, s.filter(allIgnoreFiles))
}

func (r readFile) read(s *Set, filter workspace.Filter) (chat.Result, error) {
	file, err := s.workspace.Open(r.Path)
	if err != nil {
		return chat.Result{}, err
	}
	defer file.Close()
	data, err := file.Read(filter)
	if err != nil {
		return chat.Result{}, err
	}
	result, err := r.present(data)
	if err != nil {
		return chat.Result{}, fmt.Errorf("%s: %w", file.Name, err)
	}
	return result, nil
}

func (r readFile) present(data []byte) (chat.Result, error) {
	if bytes.HasPrefix(data, []byte("%PDF-")) && r.Encoding == "" { // which may well be all ASCII
		if len(data) > maxPDFBytes {
			return chat.Result{}, fmt.Errorf("the PDF is larger than %d MiB; split it, or take its text out with run_shell_command", maxPDFBytes>>20)
		}
		return chat.Result{Text: fmt.Sprintf("[A PDF: %s.]", count(len(data), "byte")), Images: []chat.Image{{MediaType: chat.PDF, Data: data}}}, nil
	}
	if decoded, ok := text.Encoding(r.Encoding).Decode(data); ok {
		page, err := r.page(text.Plain(string(decoded)))
		return chat.Result{Text: page}, err
	}
	switch mediaType := http.DetectContentType(data); {
	case !chat.IsPicture(mediaType):
		return chat.Result{}, fmt.Errorf("binary data (%s, %s); examine it with run_shell_command", mediaType, count(len(data), "byte"))
	case len(data) > maxImageBytes:
		return chat.Result{}, fmt.Errorf("the image is larger than %d MiB; scale it down first", maxImageBytes>>20)
	default:
		return chat.Result{
			Text:   fmt.Sprintf("[An image: %s, %s.]", mediaType, count(len(data), "byte")),
			Images: []chat.Image{{MediaType: mediaType, Data: data}},
		}, nil
	}
}

// cut returns the lines that are asked for, as far as they fit, the number of the last, and how many there are in all.
func (r readFile) cut(content string) (page string, shown, total int) {
	first, last := r.lines()
	var out strings.Builder
	for line := range strings.Lines(content) {
		if total++; total < first || total > last || out.Len() >= maxPageBytes {
			continue
		}
		if shown = total; first < last || len(line) > maxPageBytes { // one that is asked for alone comes whole
			line = clipLine(line)
		}
		out.WriteString(line)
	}
	return out.String(), shown, total
}

// page returns those lines, and says how they differ from the whole file.
func (r readFile) page(content string) (string, error) {
	first, _ := r.lines()
	page, shown, total := r.cut(content)
	switch {
	case utf8.ValidString(page):
	case r.Encoding == "":
		return "", errors.New(`it is not UTF-8; name its encoding in the parameter encoding, such as gbk, shift_jis or windows-1252, or give "utf-8" to see the valid parts`)
	default:
		page = joinLines(page, "[The file is not valid UTF-8. \uFFFD stands for the bytes that are not.]")
	}
	switch {
	case total == 0:
		return "[The file is empty.]", nil
	case first > total:
		return "", fmt.Errorf("has only %s; ask for an earlier one", count(total, "line"))
	case shown < total:
		return joinLines(page, fmt.Sprintf("[Lines %d-%d of %d. For more, call read_file with start_line %d.]", first, shown, total, shown+1)), nil
	case first > 1:
		return joinLines(page, fmt.Sprintf("[Lines %d-%d of %d.]", first, shown, total)), nil
	}
	return page, nil
}

func clipLine(line string) string {
	body := strings.TrimSuffix(line, "\n")
	if excess := utf8.RuneCountInString(body) - maxLineChars; excess > 0 {
		return fmt.Sprintf("%.*s[… %s cut; read this line alone to see more]\n", maxLineChars, body, count(excess, "character"))
	}
	return line
}
