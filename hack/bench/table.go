//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// outcomes are the rounds of one trial.
type outcomes []outcome

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func (all outcomes) time() time.Duration {
	var times []time.Duration
	for _, o := range all {
		times = append(times, o.time)
	}
	return median(times)
}

// gap is the usual time from one of the model's requests to the next.
func (all outcomes) gap() time.Duration {
	var gaps []time.Duration
	for _, o := range all {
		gaps = append(gaps, o.model.gaps()...)
	}
	return median(gaps)
}

func (all outcomes) memory() (most int64) {
	for _, o := range all {
		most = max(most, o.memory)
	}
	return most
}

// standing is an agent's figures.
type standing struct {
	name, version            string
	start, task, call, large time.Duration
	memory                   int64
}

func ms(d time.Duration) string {
	if d < 20*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}

func printStandings(standings []standing) {
	fmt.Println("| Agent | Version | `--version` | One-call task | The same, large project | Each further call | Largest process |\n|---|---|---|---|---|---|---|")
	for _, s := range standings {
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %d MB |\n", s.name, s.version, ms(s.start), ms(s.task), ms(s.large), ms(s.call), s.memory/1e6)
	}
}

// printRatios holds the first standing against the best of the others at each task.
func printRatios(standings []standing) {
	if len(standings) == 1 {
		return
	}
	row := func(work string, figure func(standing) time.Duration) {
		best := slices.MinFunc(standings[1:], func(a, b standing) int { return cmp.Compare(figure(a), figure(b)) })
		printRatio(work, figure(standings[0]), best.name, figure(best))
	}
	row("`--version`", func(s standing) time.Duration { return s.start })
	row("One-call task, native", func(s standing) time.Duration { return s.task })
	row("The same, large project", func(s standing) time.Duration { return s.large })
	row("Each further call", func(s standing) time.Duration { return s.call })
}

func printRatio(work string, ours time.Duration, other string, theirs time.Duration) {
	fmt.Printf("| %s | %s | %s | %s | %.2f |\n", work, ms(ours), other, ms(theirs), float64(ours)/float64(theirs))
}
