package screen

import (
	"strings"
	"testing"

	"iflow/internal/host/task"
)

func TestAFoldedPasteDoesNotBecomeAShellCommand(t *testing.T) {
	page := "![badge](a.svg)" + strings.Repeat("\nrm a", task.GlanceLines)
	var c composer
	c.Insert(c.pastes.fold(page))
	if line := c.enter(); isCommand(line) || strings.TrimSpace(line) != page {
		t.Errorf("the line is %q", line)
	}
	c.shell = true
	c.Insert(c.pastes.fold(page[1:]))
	if line := c.enter(); line != page {
		t.Errorf("in shell mode the line is %q", line)
	}
}
