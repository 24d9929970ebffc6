//go:build unix

package remote

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"iflow/internal/host/program"
)

// hang outlasts any test, so only a deadline ends the wait for it.
const hang = "exec sleep 3600"

func fakeCLI(script string) program.Program {
	return program.Program{Argv: []string{"sh", "-c", script, "client"}}
}

func TestEveryWaitOnAClusterEnds(t *testing.T) {
	t.Parallel()
	const short = 10 * time.Millisecond
	silent := Kubectl{Program: fakeCLI(hang), patience: time.Hour, answer: short}
	neverRuns := Kubectl{Program: fakeCLI(`[ "$1" = create ] || ` + hang), patience: short, answer: time.Hour}
	_, pruning := silent.Prune(t.Context())
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"the rights": {silent.Check(t.Context()), "has not answered within 10ms"},
		"a new pod":  {silent.Create(t.Context(), "pod", "file"), "has not answered within 10ms"},
		"its start":  {neverRuns.Create(t.Context(), "pod", "file"), "not running after 10ms"},
		"pruning":    {pruning, "has not answered within 10ms"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, c.err, c.want)
		}
	}
}

func TestAClientIsGivenBothDeadlines(t *testing.T) {
	t.Parallel()
	k, err := Cluster{Patience: time.Minute}.Connect(t.Context(), fakeCLI(`echo '{"contexts": [{"name": "test"}]}'`))
	if err != nil || k.answer != answerTimeout || k.patience != time.Minute {
		t.Errorf("got %+v, %v", k, err)
	}
}

// The API client closes its connection at its deadline, and that must end a CLI which is stuck.
func TestAStuckDockerEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	var complaint program.Tail
	conn, err := DockerDialer(fakeCLI(`echo $$; `+hang), &complaint)(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscanln(conn, &pid); err != nil {
		t.Fatal(err)
	}
	conn.Close()
	for giveUp := time.Now().Add(time.Minute); syscall.Kill(pid, 0) == nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("the CLI is still running", syscall.Kill(pid, syscall.SIGKILL))
		}
	}
}
