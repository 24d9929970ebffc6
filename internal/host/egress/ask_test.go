package egress

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"iflow/internal/shared/link"
)

func TestAnswers(t *testing.T) {
	for _, test := range []struct {
		answer     Answer
		want       string
		questions  int32
		remembered []string
	}{
		{Refuse, "--allow-host a.test", 1, nil},
		{Once, "ok", 2, nil},
		{ThisRun, "ok", 1, nil},
		{Always, "ok", 1, []string{"a.test"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var questions atomic.Int32
			var remembered []string
			decided := make(chan struct{})
			w := &world{names: map[string]string{"a.test": publicAddress}}
			g := w.gate(t, Config{Hooks: Hooks{
				Ask: func(context.Context, link.Destination, string) Answer {
					questions.Add(1)
					<-decided
					return test.answer
				},
				Remember: func(pattern string) { remembered = append(remembered, pattern) },
			}})
			dial := func() {
				if got := try(g, "a.test:443"); got != test.want {
					t.Errorf("%+v: got %q", test, got)
				}
			}
			var waiting sync.WaitGroup
			for range 10 {
				waiting.Go(dial)
			}
			if synctest.Wait(); w.looked != nil {
				t.Error("the name was looked up before the answer")
			}
			close(decided)
			waiting.Wait()
			if dial(); questions.Load() != test.questions || !slices.Equal(remembered, test.remembered) {
				t.Errorf("%+v: %d questions; remembered %q", test, questions.Load(), remembered)
			}
		})
	}
}

func TestAnAnswerReachesWhatTheQuestionShows(t *testing.T) {
	w := &world{names: map[string]string{"db.internal": "10.0.0.1", "a.test": "10.0.0.1"}}
	g := w.gate(t, Config{Hooks: Hooks{Ask: func(context.Context, link.Destination, string) Answer { return Once }}})
	for address, want := range map[string]bool{
		"10.0.0.1:80": true, "localhost:80": true, "db.internal:80": true, "a.test:80": false, "169.254.7.7:80": false,
	} {
		if got := try(g, address); (got == "ok") != want {
			t.Errorf("%s: got %q", address, got)
		}
	}
}

func TestQuestionsAreBoundedAndOutlastTheirCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		g := new(world).gate(t, Config{Hooks: Hooks{Ask: func(ctx context.Context, _ link.Destination, _ string) Answer {
			open.Add(1)
			defer open.Add(-1)
			<-ctx.Done()
			return Refuse
		}}})
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		for i := range 2 * maxQuestions {
			_, _ = g.Dial(impatient, link.Dial{Destination: destination(fmt.Sprintf("h%d.test:443", i))})
		}
		if synctest.Wait(); open.Load() != maxQuestions {
			t.Errorf("%d questions are open", open.Load())
		}
		g.Close()
		if synctest.Wait(); open.Load() != 0 {
			t.Errorf("%d questions outlast the gate", open.Load())
		}
	})
}
