//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const clock = "date +%s%N"

// timeClock runs a program that comes to run [clock]. It returns how long that has taken, and how long until the exit.
func (w *world) timeClock(program string, args ...string) (start, whole time.Duration) {
	began := time.Now()
	printed := w.launch(w.command(program, args...)).wait().exits(0).stdout
	whole = time.Since(began)
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(printed), 10, 64)
	must(w.t, err)
	return time.Unix(0, nanoseconds).Sub(began), whole
}

// BenchmarkWrapStart reports what wrapping adds before a program runs, and from start to exit.
func BenchmarkWrapStart(b *testing.B) {
	for _, kind := range []string{"direct", "staged"} {
		b.Run(kind, func(b *testing.B) {
			w := newWorld(b, local)
			w.vendor()
			w.write(filepath.Join(w.home, ".iflow/wrap/shell.toml"), shellAgent)
			var bare, wrapped struct{ start, whole []time.Duration }
			for b.Loop() {
				start, whole := w.timeClock("sh", "-c", clock)
				bare.start, bare.whole = append(bare.start, start), append(bare.whole, whole)
				start, whole = w.timeClock(w.program, "wrap", "--workspace", kind, "shell", "--", clock)
				wrapped.start, wrapped.whole = append(wrapped.start, start), append(wrapped.whole, whole)
			}
			b.ReportMetric(median(wrapped.start)-median(bare.start), "ms-added-to-start")
			b.ReportMetric(median(wrapped.whole)-median(bare.whole), "ms-added-in-all")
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
	// The scripted one would parse and keep each body, which costs more than what is measured.
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"All is done."}}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`+"\n\n")
	}))
	defer vendor.Close()
	for _, kB := range []int{50, 500} {
		b.Run(fmt.Sprint(kB, "kB"), func(b *testing.B) {
			w := newWorld(b, local)
			w.setenv("OPENAI_BASE_URL="+vendor.URL, "OPENAI_API_KEY="+testKey)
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
