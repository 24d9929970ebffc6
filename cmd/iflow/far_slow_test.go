//go:build unix && slow

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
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
	var bares, tasks, gaps []time.Duration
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
	model := w.model(append(slices.Repeat([]scripted.Step{call}, 50), scripted.Say("done"))...)
	w.run("--yolo", "-p", "work").exits(0)
	for requests := model.Requests(); len(requests) > 1; requests = requests[1:] {
		gaps = append(gaps, requests[1].Time.Sub(requests[0].Time))
	}
	median := func(all []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(all))[len(all)/2]) / float64(time.Millisecond)
	}
	info, err := os.Stat(guest)
	must(b, err)
	b.ReportMetric(median(bares), "bare-ms")
	b.ReportMetric(median(tasks), "task-ms")
	b.ReportMetric(median(tasks)/median(bares), "task/bare")
	b.ReportMetric(median(gaps), "call-ms")
	b.ReportMetric(float64(info.Size())/1e6, "guest-MB")
}
