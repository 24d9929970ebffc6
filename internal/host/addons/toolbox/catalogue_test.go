package toolbox

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

func TestNamesSuitStrictServersAndNeverClash(t *testing.T) {
	strict := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)
	name := rapid.SampledFrom([]string{"a", "b", "a__b", "b__a", "a.b", "a_b", "1", "读", "写", "read_file", "Search", "web_search",
		"discovered_tool_a", strings.Repeat("x", 70), strings.Repeat("x", 71)})
	pair := rapid.Custom(func(t *rapid.T) [2]string {
		return [2]string{rapid.OneOf(name, rapid.Just("")).Draw(t, "server"), name.Draw(t, "tool")}
	})
	rapid.Check(t, func(t *rapid.T) {
		var entries []entry
		for _, p := range rapid.SliceOfDistinct(pair, rapid.ID).Draw(t, "tools") {
			entries = append(entries, entry{mcp.Tool{Tool: chat.Tool{Name: p[1]}}, &source{name: p[0]}})
		}
		given := names(entries)
		for i, name := range given {
			if !strict.MatchString(name) || policy.Reserved(name) || slices.Index(given, name) != i {
				t.Fatalf("%q among %q", name, given)
			}
		}
	})
}

func TestObjectSchema(t *testing.T) {
	for given, want := range map[string]string{
		`null`:                              `{"properties":{},"type":"object"}`,
		`{"$schema":"x","properties":null}`: `{"properties":{},"type":"object"}`,
		`{"properties": {"a": {}}}`:         `{"properties":{"a":{}},"type":"object"}`,
	} {
		if got := objectSchema(json.RawMessage(given)); string(got) != want {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestSlowServerJoinsLaterAndFollowsTheSandbox(t *testing.T) {
	box := New(Options{Config: &config.Config{}, Patience: time.Nanosecond, Notices: notice.New(strings.Clone, func(string) {})})
	defer box.Close()
	release := make(chan struct{})
	var starts atomic.Int32
	slow := box.discovery()
	slow.open = func(ctx context.Context) (connection, error) {
		starts.Add(1)
		<-release
		return &commands{life: ctx, tools: []mcp.Tool{{Tool: chat.Tool{Name: "late"}}}}, nil
	}
	box.sources = []*source{slow}
	offered := func(when string, want int) {
		if got := len(box.Addons(t.Context())); got != want {
			t.Errorf("%s: %d tools, want %d", when, got, want)
		}
	}
	start := func() {
		release <- struct{}{}
		if _, err := slow.connection(t.Context()); err != nil {
			t.Fatal(err)
		}
	}

	box.Start(nil)
	offered("while it starts", 0)
	start()
	offered("once it has", 1)
	box.Start(nil)
	offered("while it starts in a new sandbox", 1)
	if start(); starts.Load() != 2 {
		t.Errorf("it started %d times", starts.Load())
	}
}
