//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkWrapStart reports what wrapping adds to a program that does nothing, from start to exit.
func BenchmarkWrapStart(b *testing.B) {
	for _, kind := range []string{"direct", "staged"} {
		b.Run(kind, func(b *testing.B) {
			w := newWorld(b, local)
			w.vendor()
			w.write(filepath.Join(w.home, ".iflow/wrap/shell.toml"), shellAgent)
			var bare, wrapped []time.Duration
			for b.Loop() {
				bare = append(bare, timed(func() { w.host("true") }))
				wrapped = append(wrapped, timed(func() { w.run("wrap", "--workspace", kind, "shell", "--", "true").exits(0) }))
			}
			b.ReportMetric(median(wrapped)-median(bare), "ms-added")
		})
	}
}

// BenchmarkWrapRequest reports what wrapping adds to a request on an open connection, as curl times it.
func BenchmarkWrapRequest(b *testing.B) {
	const message = `{"role":"user","content":[{"type":"text","text":"%s"}]}`
	const script = `curl -sS -H "Authorization: Bearer $TOKEN" -H Expect: -d @body.json -w '%{stderr}took %{time_total}\n' $(yes "$URL/chat/completions" | head -50)`
	times := func(r result) (all []time.Duration) {
		for line := range strings.Lines(r.exits(0).prints("All is done").stderr) {
			if seconds, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimPrefix(line, "took")), 64); err == nil {
				all = append(all, time.Duration(seconds*float64(time.Second)))
			}
		}
		return all
	}
	for _, kB := range []int{50, 500} {
		b.Run(fmt.Sprint(kB, "kB"), func(b *testing.B) {
			w := newWorld(b, local)
			w.vendor()
			w.write(filepath.Join(w.home, ".iflow/wrap/shell.toml"), shellAgent)
			one := fmt.Sprintf(message, strings.Repeat(`a line of some \"code\"\n`, 38))
			w.write("body.json", `{"model":"m","stream":true,"messages":[`+strings.Repeat(one+",", kB-1)+one+`]}`)
			var bare, wrapped, saved []time.Duration
			for b.Loop() {
				bare = append(bare, times(w.launch(w.command("sh", "-c", "URL=$OPENAI_BASE_URL TOKEN=$OPENAI_API_KEY; "+script)).wait())...)
				wrapped = append(wrapped, times(w.run("wrap", "--checkpointing=false", "shell", "--", script))...)
				saved = append(saved, times(w.run("wrap", "shell", "--", script))...)
			}
			b.ReportMetric(median(bare), "ms-bare")
			b.ReportMetric(median(wrapped)-median(bare), "ms-added")
			b.ReportMetric(median(saved)-median(bare), "ms-added-with-checkpoint")
		})
	}
}
