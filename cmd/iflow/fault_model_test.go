//go:build linux

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
	"iflow/internal/shared/chat"
)

// intercept puts a handler in front of a scripted model. It is given the number of
// each request for a reply, from 1, and reports whether it has answered.
func (w *world) intercept(handle func(n int, out http.ResponseWriter, r *http.Request) bool, steps ...scripted.Step) {
	model := w.model(steps...)
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !handle(int(count.Add(1)), out, r) {
			model.ServeHTTP(out, r)
		}
	}))
	w.t.Cleanup(server.Close)
	w.setenv("IFLOW_BASE_URL=" + server.URL + "/v1")
}

func TestFaultModelServer(t *testing.T) {
	const halfACall = `data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"run_shell_command","arguments":"{\"command\":\"touch half\"}"}}]}}]}` + "\n\n"
	begin := func(out http.ResponseWriter, text string) error {
		out.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(out, text)
		return http.NewResponseController(out).Flush()
	}
	endless := func(text string) http.HandlerFunc {
		return func(out http.ResponseWriter, _ *http.Request) {
			for begin(out, text) == nil {
				continue
			}
		}
	}
	for name, fault := range map[string]struct {
		serve   http.HandlerFunc
		message string
	}{
		"stalls": {func(out http.ResponseWriter, r *http.Request) {
			_ = begin(out, halfACall)
			<-r.Context().Done()
		}, "sent nothing of the reply"},
		"drops": {func(out http.ResponseWriter, _ *http.Request) {
			_ = begin(out, halfACall)
			panic(http.ErrAbortHandler)
		}, "model server"},
		"limits the rate": {func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Retry-After", "0")
			http.Error(out, "slow down", http.StatusTooManyRequests)
		}, "429"},
		"sends rubbish": {func(out http.ResponseWriter, _ *http.Request) {
			_ = begin(out, "data: \x1b[2J")
			_, _ = io.CopyN(out, rand.NewChaCha8([32]byte{}), 1<<20)
		}, "model server"},
		"talks without end":   {endless(`data: {"choices":[{"delta":{"reasoning":"` + strings.Repeat("hm ", 10000) + `"}}]}` + "\n\n"), "the reply is larger than"},
		"never ends its line": {endless(strings.Repeat("x", 1<<16)), "the reply is larger than"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				var mended atomic.Bool
				w.intercept(func(_ int, out http.ResponseWriter, r *http.Request) bool {
					if !w.exists("work") || mended.Load() {
						return false
					}
					_, _ = io.Copy(io.Discard, r.Body)
					fault.serve(out, r)
					return true
				}, scripted.Shell("echo early work | tee work; "+w.startDaemon()), scripted.Say("I saw {{result}}"))
				if name == "stalls" {
					w.setenv("IFLOW_MODEL_TIMEOUT=1500")
				}
				w.run("--yolo", "-p", "work").exits(1).says(fault.message).says("^hint: ").never("\x1b")
				w.awaitNoneMarked()
				if w.exists("half") || !w.exists("work") {
					t.Errorf("the project holds %q", w.host("ls"))
				}
				mended.Store(true)
				w.run("--yolo", "--resume", "-p", "go on").exits(0).prints("I saw(?s:.*)early work")
			})
		})
	}
}

func TestFaultLongConversation(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		steps := make([]scripted.Step, sized(300, 2000))
		for i := range steps {
			steps[i] = scripted.Shell(fmt.Sprintf("echo %d | tee -a calls", i))
		}
		type usage struct{ memory, files, history int }
		var early, late usage
		pid := make(chan int, 1)
		w.intercept(func(n int, _ http.ResponseWriter, r *http.Request) bool {
			if at := map[int]*usage{100: &early, len(steps): &late}[n]; at != nil {
				host := <-pid
				pid <- host
				var size, pages int
				_, _ = fmt.Sscan(w.read(fmt.Sprintf("/proc/%d/statm", host)), &size, &pages)
				files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", host))
				*at = usage{pages * os.Getpagesize(), len(files), int(r.ContentLength)}
			}
			return false
		}, append(steps, scripted.Say("done"))...)
		w.setenv("IFLOW_TOKENS_LIMIT=10000000")
		p := w.start("--yolo", "-p", "count")
		pid <- p.cmd.Process.Pid
		p.wait().exits(0).prints("^done$")

		t.Logf("at call 100: %+v; at call %d: %+v", early, len(steps), late)
		// The history's text is held as messages and as a request. The session, its log and its encoder
		// each have a list of the messages, two for a call. The collector leaves room for as much again.
		const copies, lists, slack = 10, 3, 6 << 20
		listed := 2 * lists * 2 * (len(steps) - 100) * int(reflect.TypeFor[chat.Message]().Size())
		if early.memory == 0 || late.memory-early.memory > copies*(late.history-early.history)+listed+slack || late.files > early.files+4 {
			t.Error("the host grows faster than its history")
		}
		if got := strings.Count(w.read("calls"), "\n"); got != len(steps) {
			t.Errorf("%d calls ran", got)
		}
	})
}
