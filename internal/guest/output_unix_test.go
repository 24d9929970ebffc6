//go:build unix

package guest

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

// tardy is read as it would be by a guest that has to wait for a processor.
type tardy struct{ *os.File }

func (t tardy) Read(p []byte) (int, error) {
	time.Sleep(2 * pause)
	return t.File.Read(p)
}

func TestASlowGuestLosesNoOutput(t *testing.T) {
	exited := make(chan struct{})
	close(exited)
	from, command, err := os.Pipe()
	defer must(from, err).Close()
	must(io.WriteString(command, "last words"))
	command.Close()
	var out strings.Builder
	if passOn(&out, tardy{from}, exited); out.String() != "last words" {
		t.Errorf("got %q", &out)
	}
}

func TestADaemonDoesNotHoldUpTheOutput(t *testing.T) {
	exited := make(chan struct{})
	close(exited)
	from, daemon, err := os.Pipe()
	defer must(from, err).Close()
	defer daemon.Close()
	must(io.WriteString(daemon, "unread"))
	if !readable(from) {
		t.Error("what is in the pipe is not noticed")
	}
	if passOn(io.Discard, from, exited); readable(from) {
		t.Error("output is left in the pipe")
	}
}
