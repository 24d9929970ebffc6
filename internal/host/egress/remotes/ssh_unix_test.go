//go:build unix

package remotes

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"iflow/hack/scratch"
	"iflow/internal/shared/words"
)

func TestACancelledFetchEndsThoughItsSSHLivesOn(t *testing.T) {
	fifo := filepath.Join(scratch.Dir(t, "mkfifo fifo"), "fifo")
	stubborn := "trap '' TERM; cat " + words.Join([]string{fifo}) + "; true"
	g, err := newHostGit([]string{"PATH=" + os.Getenv("PATH"), "GIT_SSH_COMMAND=" + stubborn}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- g.fetchOverSSH(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), address{ssh: &sshAddress{host: "a.test", path: "x"}})
	}()
	running, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	if cancel(); err != nil {
		t.Fatal(err)
	}
	defer running.Close()
	select {
	case err = <-ended:
	case <-time.After(time.Minute):
		t.Fatal("the fetch still waits")
	}
	if err == nil {
		t.Error("the fetch has succeeded")
	}
}
