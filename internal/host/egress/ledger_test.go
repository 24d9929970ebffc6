package egress

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"iflow/internal/shared/link"
)

func TestEveryDecisionIsRecorded(t *testing.T) {
	log := filepath.Join(t.TempDir(), "new", "log")
	var told []string
	w := &world{names: map[string]string{"a.test": publicAddress}}
	g := w.gate(t, Config{Allow: given("a.test", "gone.test"), Log: log, Hooks: Hooks{Refused: func(r *link.Refusal) { told = append(told, r.Error()) }}})
	for _, address := range []string{"a.test:443", "gone.test:80", "c.test:22", "b.test:443", "b.test:443"} {
		try(g, address)
	}

	lines := regexp.MustCompile(`"time":"[^"]+",`).ReplaceAllString(string(must(os.ReadFile(log))), "")
	refused := `{"version":1,"destination":"%s","allowed":false,"reason":"it is not an allowed host","remedy":"--allow-host %s"}` + "\n"
	if want := `{"version":1,"destination":"a.test:443","allowed":true,"rule":"a.test","source":"flag","address":"pipe"}
{"version":1,"destination":"gone.test:80","allowed":true,"rule":"gone.test","source":"flag","reason":"no such host"}
` + fmt.Sprintf(refused, "c.test:22", "c.test:22") + strings.Repeat(fmt.Sprintf(refused, "b.test:443", "b.test"), 2); lines != want {
		t.Errorf("the log:\n%s", lines)
	}
	if want := (Summary{
		Reached: []Tally{{"a.test:443", 1, ""}, {"gone.test:80", 1, ""}},
		Refused: []Tally{{"b.test:443", 2, "--allow-host b.test"}, {"c.test:22", 1, "--allow-host c.test:22"}},
	}); !reflect.DeepEqual(g.Summary(), want) {
		t.Errorf("the summary: %+v", g.Summary())
	}
	if len(told) != 2 || told[1] != "the sandbox may not reach b.test:443: it is not an allowed host\nhint: run iflow with --allow-host b.test" {
		t.Errorf("the user was told %q", told)
	}
}

func TestAnAllowedHostThatFailsIsToldOnce(t *testing.T) {
	var told []string
	w := &world{names: map[string]string{"a.test": publicAddress}}
	g := w.gate(t, Config{Allow: given("a.test", "gone.test"), Hooks: Hooks{Failed: func(err error) { told = append(told, err.Error()) }}})
	for _, address := range []string{"a.test:443", "gone.test:80", "gone.test:80", "refused.test:80"} {
		try(g, address)
	}
	if len(told) != 1 || !strings.HasPrefix(told[0], "gone.test:80 is allowed, but your machine cannot reach it: no such host\nhint: ") {
		t.Errorf("the user was told %q", told)
	}
}

func TestTheRecordsAreBounded(t *testing.T) {
	log := write(filepath.Join(t.TempDir(), "log"), strings.Repeat("\n", maxLog-1))
	told := 0
	g := new(world).gate(t, Config{Log: log, Hooks: Hooks{Refused: func(*link.Refusal) { told++ }}})
	for i := range maxTallies + 5 {
		try(g, fmt.Sprintf("h%d.test:443", i))
	}
	if summary := g.Summary(); len(summary.Refused) != maxTallies || summary.MoreRefused != 5 || told != maxTallies {
		t.Errorf("%d listed, %d more, %d told", len(summary.Refused), summary.MoreRefused, told)
	}
	if lines := strings.Count(string(must(os.ReadFile(log))), "\n"); lines != maxTallies+4 || must(os.Stat(log+".1")).Size() < maxLog {
		t.Errorf("the new log has %d lines", lines)
	}
}

func TestOnlyOneRunRotatesAFullLog(t *testing.T) {
	log := write(filepath.Join(t.TempDir(), "log"), strings.Repeat("\n", maxLog))
	other := flock.New(log + ".lock")
	must(0, other.Lock())
	must(0, appendLine(log, decision{}))
	if _, err := os.Stat(log + ".1"); err == nil {
		t.Error("it was rotated while another run was doing that")
	}
	must(0, other.Close())

	// Two runs have found it full, and the first has begun a new one.
	must(0, appendLine(log, decision{}))
	must(0, rotate(log))
	if size := must(os.Stat(log + ".1")).Size(); size <= maxLog {
		t.Errorf("the older log has %d bytes", size)
	}
}

func TestALogThatCannotBeWrittenIsReported(t *testing.T) {
	g := new(world).gate(t, Config{Log: t.TempDir()})
	try(g, "a.test:443")
	if err := g.Close(); err == nil || !strings.Contains(err.Error(), "incomplete") {
		t.Errorf("got %v", err)
	}
}
