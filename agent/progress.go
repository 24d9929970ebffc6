package agent

import (
	"fmt"
	"hash/maphash"
	"strings"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// How often the same calls may have the same results, with nothing new between.
const (
	patienceForFailures = 5
	patienceForFiles    = 10
	// A command that succeeds may be doing work that its output does not show.
	patienceForCommands = 100

	// chancesAfterWarning is how many of those repeats follow the warning.
	chancesAfterWarning = 2
)

// progress notices a model that goes round in circles. A round that has not
// been seen before, in its calls or in their results, is progress.
type progress struct {
	seed maphash.Seed
	seen map[uint64]bool
	// repeats counts rounds since the last new one, so that a cycle of several
	// is caught as well as a single one.
	repeats map[uint64]int
}

func newProgress() *progress {
	return &progress{seed: maphash.MakeSeed(), seen: map[uint64]bool{}, repeats: map[uint64]int{}}
}

// check takes in a finished round. It returns a warning for the model when
// patience is running out, and an error when it has.
func (p *progress) check(round []*step) (warning string, err error) {
	id := p.identify(round)
	if !p.seen[id] {
		p.seen[id] = true
		clear(p.repeats)
	}
	p.repeats[id]++

	limit := 0
	for _, s := range round {
		limit = max(limit, s.patience())
	}
	switch n, first := p.repeats[id], round[0]; n {
	case limit - chancesAfterWarning:
		return fmt.Sprintf("You have made the same %.64s call %d times with the same result. "+
			"Try something different, or stop and say what is in your way.", first.call.Name, n), nil
	case limit:
		return "", hint.Errorf("the model is stuck in a loop: it made the same %.64s call %d times with the same result: %.200q", first.call.Name, n, first.result.Text).
			Try("say more exactly what to do, or choose a stronger model")
	}
	return "", nil
}

func (p *progress) identify(round []*step) uint64 {
	var h maphash.Hash
	h.SetSeed(p.seed)
	for _, s := range round {
		maphash.WriteComparable(&h, [...]string{s.call.Name, s.call.Args, s.result.Text})
		for _, image := range s.result.Images {
			maphash.WriteComparable(&h, maphash.Bytes(p.seed, image.Data))
		}
	}
	return h.Sum64()
}

func (s *step) patience() int {
	switch {
	case s.result.Failure != "":
		return patienceForFailures
	case s.job.Action.Effect != chat.Executes:
		return patienceForFiles
	case exitedWithError(s.result.Text):
		return patienceForFailures
	default:
		return patienceForCommands
	}
}

// exitedWithError reads the status line that ends a command's result.
func exitedWithError(text string) bool {
	status := text[strings.LastIndexByte(text, '\n')+1:]
	return status != "[exit status 0]" && (strings.HasPrefix(status, "[exit status ") || strings.HasPrefix(status, "[signal: "))
}
