package session

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"iflow/agent"
	"iflow/internal/shared/chat"
)

// A move is one request by an agent that ignores the answer.
type move func(context.Context, agent.Host)

func complete(turn chat.Turn) move {
	return func(ctx context.Context, h agent.Host) { _, _ = h.Complete(ctx, turn) }
}

func approve(action chat.Action) move {
	return func(ctx context.Context, h agent.Host) { _, _ = h.Approve(ctx, action) }
}

func report(result chat.Result) move {
	return func(ctx context.Context, h agent.Host) { _ = h.Report(ctx, result) }
}

func playing(moves ...move) work {
	return func(ctx context.Context, host agent.Host, prompt string) error {
		complete(opening(prompt))(ctx, host)
		for _, m := range moves {
			m(ctx, host)
		}
		return nil
	}
}

func TestProtocol(t *testing.T) {
	ask, answer := approve(editing("a")), report(chat.Result{CallID: "a"})
	image := func(mediaType string) move {
		return report(chat.Result{CallID: "a", Images: []chat.Image{{MediaType: mediaType}}})
	}
	tests := []struct {
		name  string
		moves []move
		want  string // in the error, or empty if there must be none
	}{
		{"in good order", []move{ask, answer, complete(chat.Turn{})}, ""},
		{"a failure needs no approval", []move{report(chat.Result{CallID: "a", Failure: chat.BadArgs})}, ""},
		{"the largest result", []move{ask, report(chat.Result{CallID: "a", Text: strings.Repeat("x", maxResultBytes)})}, ""},
		{"an image", []move{ask, image("image/png")}, ""},
		{"asking about another call", []move{approve(editing("z"))}, "no call"},
		{"answering another call", []move{report(chat.Result{CallID: "z"})}, "no call"},
		{"asking twice", []move{ask, ask}, "twice"},
		{"answering twice", []move{ask, answer, answer}, "no call"},
		{"not asking", []move{answer}, "without approval"},
		{"not answering", []move{complete(chat.Turn{})}, "before answering"},
		{"unknown effect", []move{approve(chat.Action{CallID: "a", Effect: "magic"})}, "cannot be judged"},
		{"unknown failure", []move{report(chat.Result{CallID: "a", Failure: "\x1b"})}, "unknown"},
		{"unknown image", []move{ask, image("text/html")}, "image type"},
		{"negative lines", []move{ask, report(chat.Result{CallID: "a", LinesAdded: -1})}, "impossible"},
		{"huge result", []move{ask, report(chat.Result{CallID: "a", Text: strings.Repeat("x", maxResultBytes+1)})}, "exceeds"},
		{"huge message", []move{ask, answer, complete(chat.Turn{Text: strings.Repeat("x", maxPromptBytes+1)})}, "limit"},
		{"huge brief", []move{ask, answer, complete(chat.Turn{Brief: &chat.Brief{System: filler(maxBriefBytes)}})}, "exceed"},
		{"broken schema", []move{ask, answer, complete(chat.Turn{Brief: &chat.Brief{Tools: []chat.Tool{{}}}})}, "not JSON"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			err := newFixture(yolo, calling("a")).Run(t.Context(), "go", playing(tt.moves...))
			if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func TestImagesOfOneReplyAreBounded(t *testing.T) {
	f := newFixture(yolo, calling("a", "b"))
	f.mustRun(t, "go", answering(chat.Result{Images: []chat.Image{{MediaType: "image/png", Data: make([]byte, maxReplyImageBytes/2+1)}}}))
	if second, first := f.lastRequest()[2], f.lastRequest()[3]; len(first.Images) != 1 || len(second.Images) != 0 || !strings.Contains(second.Text, "left out") {
		t.Errorf("%d images, then %d with %q", len(first.Images), len(second.Images), second.Text)
	}
}

func TestNoAgentCanSpoilTheHistory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	choices := []move{
		approve(editing("a")), approve(editing("b")), complete(chat.Turn{}), complete(chat.Turn{Text: "hm"}),
		report(chat.Result{CallID: "a"}), report(chat.Result{CallID: "a", Failure: chat.Failed}), report(chat.Result{CallID: "b", Failure: chat.Failed}),
	}
	for i := range 500 {
		var moves []move
		for range random.IntN(8) {
			moves = append(moves, choices[random.IntN(len(choices))])
		}
		f := newFixture(yolo, calling("a", "b"), calling("a"))
		_ = f.Run(t.Context(), "go", playing(moves...))
		if err := f.Run(t.Context(), "again", obedient); err != nil || len(eventsOf[ToolStarted](f)) != len(eventsOf[ToolFinished](f)) {
			t.Fatalf("case %d: error %v, events %+v", i, err, f.events)
		}
	}
}
