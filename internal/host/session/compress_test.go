package session

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"iflow/internal/host/model"
	"iflow/internal/shared/chat"
)

// withContext tells the session the size of its model's context.
func (f *fixture) withContext(tokens int) *fixture {
	f.SetModel(f.opts.Model, f.opts.ModelName, tokens, f.opts.Agents)
	return f
}

func TestCompression(t *testing.T) {
	tests := []struct {
		name             string
		believed, actual int // the context
		rounds, result   int
		summary          string
		summarized       bool
		refused          bool
	}{
		{"there is room", 20_000, 20_000, 10, 1000, "NOTES", false, false},
		{"before the context fills", 10_000, 10_000, 40, 1000, "NOTES", true, false},
		{"after a refusal", 128_000, 10_000, 40, 1000, "NOTES", true, true},
		{"the model gives no summary", 10_000, 10_000, 40, 1000, "", true, false},
		{"the summary is too long", 10_000, 10_000, 40, 1000, filler(20_000), true, false},
		{"one result fills the context", 10_000, 10_000, 1, 50_000, "NOTES", false, false},
		{"one result is refused", 128_000, 10_000, 1, 60_000, "NOTES", false, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := newFixture(yolo, rounds(tt.rounds)...).withContext(tt.believed)
			f.window, f.summary = tt.actual, tt.summary
			f.mustRun(t, "THE TASK", answering(chat.Result{Text: "HEAD" + filler(tt.result) + "TAIL"}))

			if f.summaries > 0 != tt.summarized || f.refusals > 0 != tt.refused || f.summaries > tt.rounds/4 {
				t.Errorf("%d summaries, %d refusals", f.summaries, f.refusals)
			}
			if n := len(eventsOf[Compressed](f)); n > 0 != (tt.rounds*tt.result > tt.actual) {
				t.Errorf("%d compressions were announced", n)
			}
			got := f.lastRequest()
			first, last := got[0].Text, got[len(got)-1]
			if !strings.HasSuffix(first, "THE TASK") || tt.summarized && tt.summary == "NOTES" && !strings.Contains(first, "NOTES") {
				t.Errorf("the history begins with %.200q", first)
			}
			if last.CallID != fmt.Sprint(tt.rounds-1) || !strings.HasPrefix(last.Text, "HEAD") || !strings.HasSuffix(last.Text, "TAIL") {
				t.Errorf("the history ends with call %s: %.50q", last.CallID, last.Text)
			}
		})
	}
}

func TestCompressionGoesByTheServersCount(t *testing.T) {
	replies := rounds(4)
	replies[3].Usage.Prompt = 9000
	f := newFixture(yolo, replies...).withContext(10_000)
	f.mustRun(t, "go", answering(chat.Result{Text: filler(500)}))
	if f.summaries != 1 {
		t.Errorf("%d summaries", f.summaries)
	}
}

func TestPromptThatCannotFit(t *testing.T) {
	f := newFixture(yolo)
	f.window = 1000
	if err := f.Run(t.Context(), filler(2000), obedient); !errors.Is(err, model.ErrTooLong) {
		t.Fatalf("got %v", err)
	}
	f.mustRun(t, filler(500), obedient)
}

func TestImagesGoFirstAfterARefusal(t *testing.T) {
	f := newFixture(yolo, calling("a"))
	f.window = 1000
	f.mustRun(t, "go", answering(chat.Result{Text: "cat.png", Images: []chat.Image{{MediaType: "image/png"}}}))
	if got := f.lastRequest()[2]; len(got.Images) > 0 || !strings.Contains(got.Text, "left out") {
		t.Errorf("the model got %+v", got)
	}
}

func TestEveryRequestFitsAndHoldsThePrompt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 50 {
		f := newFixture(yolo).withContext(4000 + random.IntN(60_000))
		f.window = 4000 + random.IntN(20_000)
		for p := range 4 {
			f.replies, f.requests = rounds(random.IntN(12)), nil
			prompt := fmt.Sprint("task ", p, filler(random.IntN(500)))
			if err := f.Run(t.Context(), prompt, answering(chat.Result{Text: filler(1 << random.IntN(14))})); err != nil {
				t.Fatalf("case %d: %v", i, err)
			}
			for _, request := range f.requests {
				if !strings.Contains(record(request), prompt) {
					t.Fatalf("case %d: a request lacks prompt %d", i, p)
				}
			}
		}
	}
}
