package task

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"iflow/hack/scripted"
	"iflow/hack/testproject"
)

func TestHeldChangesWaitForTheirTurn(t *testing.T) {
	opts := testproject.New(t, map[string]string{"../home/.iflow/settings.json": `{"workspace": "staged"}`},
		playing(t, scripted.Shell("echo {} > .mcp.json"), scripted.Say("done"))...)
	w := &watcher{attended: true}
	task := open(t, opts, w)
	mustPrompt(t, task, "go")
	task.Close()
	cfg := testproject.Load(t, opts)
	held, _, err := ListHeld(t.Context(), cfg, w)
	if err != nil || len(held) != 1 {
		t.Fatalf("held: %v, %v", held, err)
	}
	landed := func() bool {
		_, err := os.Stat(filepath.Join(opts.Dir, ".mcp.json"))
		return err == nil
	}

	endTurn, err := TurnToApply(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := held[0].Accept(ctx); !errors.Is(err, context.DeadlineExceeded) || landed() {
			t.Errorf("in another's turn: %v; landed: %t", err, landed())
		}
	})
	endTurn()
	if err := held[0].Accept(t.Context()); err != nil || !landed() {
		t.Errorf("in its own turn: %v; landed: %t", err, landed())
	}
}
