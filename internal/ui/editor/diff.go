package editor

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/policy"
)

// hunk is one changed part of a file, with the lines around it.
type hunk struct {
	name     string // in a patch
	line     int64  // where it begins in the new file
	created  bool
	old, new []byte
}

// diffOf turns a call's unified diff into the protocol's pairs of texts. Some editors show
// only the first item, and it must not pass for the whole. So a file's hunks make one
// pair, and the names of several files come before theirs.
func (th *thread) diffOf(call policy.Call, unified string) (content []acp.ToolCallContent, places []acp.ToolCallLocation) {
	hunks, notes := readDiff(th.config().Redact(unified), call.Tool == policy.PatchTool)
	if files := call.Files(); len(files) > 1 || notes != nil {
		content = append(content, listed(append(files, notes...)...))
	}
	var diff *acp.ToolCallContentDiff
	for i, h := range hunks {
		if i > 0 && h.name == hunks[i-1].name && diff.OldText != nil {
			gap := fmt.Sprintf("⋮ line %d\n", h.line)
			*diff.OldText += gap + string(h.old)
			diff.NewText += gap + string(h.new)
			continue
		}
		diff = &acp.ToolCallContentDiff{Path: th.located(cmp.Or(h.name, call.Subject)), NewText: string(h.new)}
		if !h.created {
			diff.OldText = new(string(h.old))
		}
		content = append(content, acp.ToolCallContent{Diff: diff})
		places = append(places, acp.ToolCallLocation{Path: diff.Path, Line: &h.line})
	}
	if places == nil {
		places = th.locations(call)
	}
	return content, places
}

// readDiff also returns, for the diff of a patch, what hunks cannot say: that a file is deleted or moved.
func readDiff(unified string, ofPatch bool) (hunks []hunk, notes []string) {
	var name string
	var open *hunk
	var last byte
	for line := range strings.Lines(unified) {
		mark, text := line[0], line[1:]
		switch header := strings.TrimSuffix(line, "\n"); {
		case ofPatch && strings.HasPrefix(header, "diff --git a/"):
			twice := strings.TrimPrefix(header, "diff --git a/")
			name, open = twice[:max(0, len(twice)-len(" b/"))/2], nil
		case strings.HasPrefix(header, "@@ -"):
			_, start, _ := strings.Cut(header, " +")
			start, _, _ = strings.Cut(strings.TrimSuffix(start, " @@"), ",")
			number, _ := strconv.ParseInt(start, 10, 64) // the host wrote it
			hunks = append(hunks, hunk{name: name, line: max(number, 1), created: strings.HasPrefix(header, "@@ -0,0 ")})
			open = &hunks[len(hunks)-1]
		case open == nil:
			if header == "deleted file" || strings.HasPrefix(header, "moved from ") {
				notes = append(notes, name+": "+header)
			}
		case mark == '\\': // the line before has no newline
			open.change(last, func(side []byte) []byte { return side[:max(0, len(side)-1)] })
		default:
			last = mark
			open.change(mark, func(side []byte) []byte { return append(side, text...) })
		}
	}
	return hunks, notes
}

// change alters the sides that a line with some mark belongs to.
func (h *hunk) change(mark byte, alter func([]byte) []byte) {
	if mark != '+' {
		h.old = alter(h.old)
	}
	if mark != '-' {
		h.new = alter(h.new)
	}
}
