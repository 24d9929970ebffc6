//go:build unix && slow

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iflow/hack/scripted"
)

// disturb does something to one of the other machines. No other test may use them meanwhile.
func disturb(t testing.TB, verb, machine string) {
	t.Helper()
	if out, err := exec.Command("../../hack/cluster", verb, machine).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", verb, machine, err, out)
	}
}

func TestSlowASilentLinkEndsTheSandbox(t *testing.T) {
	for g, machine := range map[target]string{cluster: "node1", farDocker: "builder"} {
		t.Run(g.String(), func(t *testing.T) {
			w := newWorld(t, g)
			w.setenv(`IFLOW_KUBERNETES_NODE_SELECTOR={"kubernetes.io/hostname": "node1"}`)
			job := "job-of-" + filepath.Base(w.root)
			// It also stops what it can, which must not keep it alive.
			w.model(scripted.Shell(fmt.Sprintf(`echo once >> calls; sh -c 'until [ -e calls.seen ]; do sleep 0.1; done; touch stopping; sleep 3; kill -STOP 1 '$PPID'; sleep 600' %s`, job)),
				scripted.Shell("cat calls").Expecting("interrupted"), scripted.Say("{{result}}"))
			p := w.start("--yolo", "-p", "work")
			w.await("the call", func() bool { return w.exists("calls") })
			w.write("calls.seen", "")
			w.await("the job", func() bool { return w.exists("stopping") })
			running := func() bool { return strings.Contains(w.host("ps -e -o args | grep '^sh -c until' || true"), job) }
			if !running() {
				t.Fatal("the job cannot be seen")
			}

			disturb(t, "unplug", machine)
			defer disturb(t, "plug", machine)
			cut := time.Now()
			w.await("the sandbox to end by itself", func() bool { return !running() })
			t.Logf("it ended %v after the cut", time.Since(cut).Round(time.Second))
			disturb(t, "plug", machine)
			p.wait().exits(0).prints(`\Aonce\n\[exit`).says("a new sandbox")
			if left := w.sandboxes(""); g == cluster && left != "" {
				t.Errorf("this is left: %s", left)
			}
		})
	}
}

// turnstile keeps a model from answering the tasks of one wave after their first call, so
// that all of a batch's sandboxes are running when something happens to them.
type turnstile struct {
	// wave matches their prompts.
	wave    *regexp.Regexp
	waiting atomic.Int32
	open    chan struct{}
}

func (s *turnstile) before(model http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a torn one fits no script
		if r.Body = io.NopCloser(bytes.NewReader(body)); s.wave.Match(body) && bytes.Contains(body, []byte(`"tool_call_id"`)) {
			s.waiting.Add(1)
			defer s.waiting.Add(-1)
			select {
			case <-s.open:
			case <-r.Context().Done():
			}
		}
		model.ServeHTTP(w, r)
	})
}

// holdings says what some processes take of the machine.
func (w *world) holdings(pids string) string {
	return w.host(`for pid in ` + pids + `; do cat /proc/$pid/smaps_rollup; ls -l /proc/$pid/fd; done 2>/dev/null |
		awk '/^Pss:/ { n++; kB += $2 } / -> / { open++ } /inotify/ { inotify++ }
			END { printf "%d kB, %d descriptors and %d inotify instances in %d processes", kB, open, inotify, n }'`)
}

func TestSlowAHundredTasksOutliveANodeAndALink(t *testing.T) {
	const count, parallel = 100, 20
	w := newWorld(t, cluster)
	var names []string
	scripts := map[string][]scripted.Step{}
	for i := range count {
		name := fmt.Sprintf("t%02d", i)
		// The first call would show if it were repeated. The second is the one that meets the loss.
		names, scripts[name] = append(names, name), []scripted.Step{scripted.Shell("echo once >> " + name), scripted.Shell("true"),
			scripted.Shell("git add . && git commit -qm " + name + " && hostname -i"), scripted.Say("It ran at {{result}}")}
	}
	crash := &turnstile{wave: regexp.MustCompile(`do t[23]\d\.`), open: make(chan struct{})}
	cut := &turnstile{wave: regexp.MustCompile(`do t[67]\d\.`), open: make(chan struct{})}
	server := httptest.NewServer(crash.before(cut.before(w.cast(scripts))))
	t.Cleanup(server.Close)
	w.setenv("IFLOW_BASE_URL=" + server.URL + "/v1")

	began := time.Now()
	args := []string{"task", "start", "--yolo", "--from", w.taskFile(names...), "--parallel", fmt.Sprint(parallel), "--check", "git diff --quiet HEAD"}
	cmd := exec.CommandContext(t.Context(), w.program, args...) // it may take longer than other commands
	cmd.Dir, cmd.Env = w.project, w.env
	batch := w.launch(cmd)
	for _, d := range []struct {
		*turnstile
		node, harm, repair string
	}{{crash, "node2", "crash", "boot"}, {cut, "node1", "unplug", "plug"}} {
		for had := int32(0); had < parallel; had = d.waiting.Load() {
			before := w.host("cat ~/.iflow/tmp/*/tasks/*.log 2>/dev/null | wc -c")
			w.await("the batch to go on", func() bool {
				time.Sleep(time.Second)
				return d.waiting.Load() == parallel || w.host("cat ~/.iflow/tmp/*/tasks/*.log 2>/dev/null | wc -c") != before
			})
		}
		t.Logf("iflow holds %s, and its children %s", w.holdings(fmt.Sprint(cmd.Process.Pid)), w.holdings(fmt.Sprintf("$(pgrep -P %d)", cmd.Process.Pid)))
		hit := len(strings.Fields(w.admin("get pods --output name --field-selector spec.nodeName=" + d.node)))
		if t.Logf("after %v, %s %s, which has %d pods", time.Since(began).Round(time.Second), d.harm, d.node, hit); hit == 0 {
			t.Errorf("%s has no pod", d.node)
		}
		func() {
			disturb(t, d.harm, d.node)
			defer disturb(t, d.repair, d.node)
			close(d.open)
			w.admin("wait node/" + d.node + " --timeout 200s --for condition=Ready=Unknown")
		}()
		w.admin("wait node/" + d.node + " --timeout 200s --for condition=Ready")
	}
	first := batch.wait()
	t.Logf("after %v:\n%s", time.Since(began).Round(time.Second), regexp.MustCompile(`(?m)^.*(has started|: passed)\n`).ReplaceAllString(first.stderr, ""))
	t.Logf("it took %v of processor time, and left %s", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), w.host("du -sh ~/.iflow/stages"))
	w.run(args...).exits(0).says(fmt.Sprint(count, " passed"))
	if left := w.sandboxes("") + w.host("ls ~/.iflow/run"); left != "" {
		t.Errorf("this is left: %s", left)
	}
	logs := w.host("cat ~/.iflow/tmp/*/tasks/*.log")
	t.Log("the warnings:\n" + w.host("grep -h 'warning:' ~/.iflow/tmp/*/tasks/*.log | sort | uniq -c"))
	replaced, onFirst, onSecond := strings.Count(logs, "warning: a new sandbox"), strings.Count(logs, "10.78.1."), strings.Count(logs, "10.78.2.")
	if t.Logf("%d sandboxes were replaced; %d tasks ended on node1 and %d on node2", replaced, onFirst, onSecond); replaced == 0 || onFirst == 0 || onSecond == 0 {
		t.Error("the batch has not met what it should")
	}

	for _, name := range names {
		w.run("changes", "apply", name).exits(0).prints("Added 1 commit").check(w.read(name) == "once\n", "%s has %q", name, w.read(name))
		w.run("changes", "apply", name).exits(0).prints("applied already")
	}
	if got, want := w.host("git log --reverse --format=%s; git status --short"), "first\n"+strings.Join(names, "\n"); got != want {
		t.Errorf("the project has:\n%s", got)
	}
}

// BenchmarkAPod compares a task with a pod that is made, given the same bytes and deleted by kubectl alone.
func BenchmarkAPod(b *testing.B) {
	w := newWorld(b, cluster)
	guest := filepath.Join(filepath.Dir(binary), "iflow-guest-linux-"+runtime.GOARCH)
	manifest := w.write(filepath.Join(w.root, "bare.yaml"), podRunning("NAME", "test", "sleep 600"))
	bare := func(i int) {
		w.host(fmt.Sprintf(`k="kubectl --namespace $IFLOW_KUBERNETES_NAMESPACE"; sed s/NAME/bare-%[1]d/ %[2]s | $k create --validate=false --filename - &&
			$k wait pod/bare-%[1]d --timeout 100s --for jsonpath={.status.phase}=Running &&
			tar -c . %[3]s 2>/dev/null | $k exec --stdin bare-%[1]d -- sh -c 'cat > /tmp/all && echo done' && $k delete pod bare-%[1]d --wait=false`, i, manifest, guest))
	}
	call := scripted.Shell("echo 1 >> calls.txt")
	var bares, tasks []time.Duration
	timed := func(all *[]time.Duration, work func()) {
		began := time.Now()
		work()
		*all = append(*all, time.Since(began))
	}
	w.model(call, scripted.Say("done"))
	for b.Loop() {
		timed(&bares, func() { bare(len(bares)) })
		timed(&tasks, func() { w.run("--yolo", "-p", "work").exits(0) })
	}
	// A stage on this machine is the same work, less the mirror and the way to the pod.
	gaps := map[target][]time.Duration{}
	worlds := []*world{w, newWorld(b, local)}
	for _, w := range slices.Repeat(worlds, 3) {
		model := w.model(append(slices.Repeat([]scripted.Step{call}, 50), scripted.Say("done"))...)
		w.run("--yolo", "--workspace=staged", "-p", "work").exits(0)
		for requests := model.Requests(); len(requests) > 1; requests = requests[1:] {
			gaps[w.target] = append(gaps[w.target], requests[1].Time.Sub(requests[0].Time))
		}
	}
	median := func(all []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(all))[len(all)/2]) / float64(time.Millisecond)
	}
	info, err := os.Stat(guest)
	must(b, err)
	b.ReportMetric(median(bares), "bare-ms")
	b.ReportMetric(median(tasks), "task-ms")
	b.ReportMetric(median(tasks)/median(bares), "task/bare")
	b.ReportMetric(median(gaps[cluster]), "call-ms")
	b.ReportMetric(median(gaps[local]), "local-call-ms")
	b.ReportMetric(float64(info.Size())/1e6, "guest-MB")
}
