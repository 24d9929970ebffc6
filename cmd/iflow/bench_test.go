//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"iflow/hack/scripted"
)

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Millisecond)
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// calls gives a world a task of n shell calls, and returns a function that runs it.
func calls(w *world, n int) func() {
	var steps []scripted.Step
	for i := range n {
		steps = append(steps, scripted.Shell(fmt.Sprintf("echo %d >> calls.txt", i)))
	}
	task := *w
	task.env = slices.Clone(w.env)
	task.model(append(steps, scripted.Say("done"))...)
	return func() { task.run("--yolo", "-p", "count").exits(0).prints("^done$") }
}

// BenchmarkTask times whole runs, turn by turn with what they are compared to.
func BenchmarkTask(b *testing.B) {
	const further = 50
	for _, g := range []target{local, docker, podman} {
		b.Run(g.String(), func(b *testing.B) {
			w := newWorld(b, g)
			short, long := calls(w, 1), calls(w, 1+further)
			floor := []string{"bash", "-c", "true"}
			if g.runsImages() {
				floor = []string{g.provider, "run", "--rm", "-i", "--network=none", os.Getenv("IFLOW_TEST_IMAGE"), "true"}
			}
			short() // the first run copies the guest

			var bare, one, many []time.Duration
			for b.Loop() {
				bare = append(bare, timed(func() { w.launch(w.command(floor[0], floor[1:]...)).wait().exits(0) }))
				one, many = append(one, timed(short)), append(many, timed(long))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(one), "ms/one-call")
			b.ReportMetric(median(bare), "ms/bare")
			b.ReportMetric(median(one)/median(bare), "x-bare")
			b.ReportMetric((median(many)-median(one))/further, "ms/further-call")
		})
	}
}

// BenchmarkLargeProject shows what finding secrets adds to the start, in a
// repository that holds the Go distribution.
func BenchmarkLargeProject(b *testing.B) {
	small, large := newWorld(b, local), newWorld(b, local)
	large.host(`cp -R "$(go env GOROOT)/." . && git add -A && git commit -qm go && echo TOKEN=x > src/net/.env`)
	// The start has ended when the command runs.
	start := func(w *world) time.Duration {
		before := time.Now()
		var ran int64
		_, err := fmt.Sscan(w.run("sandbox", "run", "--", "date", "+%s%N").exits(0).stdout, &ran)
		must(b, err)
		return time.Unix(0, ran).Sub(before)
	}
	large.inside("test ! -s src/net/.env").exits(0)

	var empty, full []time.Duration
	for b.Loop() {
		empty, full = append(empty, start(small)), append(full, start(large))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(empty), "ms/one-file")
	b.ReportMetric(median(full)-median(empty), "ms/added")
}
