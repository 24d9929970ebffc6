//go:build unix

package program

import (
	"testing"
	"time"
)

func TestWithinEndsTheWaitForAProgramThatHangs(t *testing.T) {
	shell := Program{Argv: []string{"sh", "-c"}}
	if _, err := shell.Within(t.Context(), 10*time.Millisecond, "exec sleep 3600"); err == nil || err.Error() != "sh has not answered within 10ms" {
		t.Errorf("got %v", err)
	}
	if out, err := shell.Within(t.Context(), time.Hour, "echo here"); out != "here" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}
