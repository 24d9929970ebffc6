package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/internal/shared/chat"
)

// fakeHost plays a list of replies, and allows whatever judge does not deny.
type fakeHost struct {
	replies [][]chat.Call
	judge   func(chat.Action) (chat.Verdict, error)

	mu      sync.Mutex
	turns   []chat.Turn
	log     []string
	results map[string]chat.Result
}

func (h *fakeHost) Complete(_ context.Context, turn chat.Turn) (chat.Reply, error) {
	h.turns = append(h.turns, turn)
	if len(h.turns) > len(h.replies) {
		return chat.Reply{}, nil
	}
	calls := slices.Clone(h.replies[len(h.turns)-1])
	for i := range calls {
		calls[i].ID = fmt.Sprintf("%d.%d", len(h.turns), i+1)
	}
	return chat.Reply{Calls: calls}, nil
}

func (h *fakeHost) Approve(_ context.Context, action chat.Action) (chat.Verdict, error) {
	h.mu.Lock()
	h.log = append(h.log, "approve "+action.CallID)
	h.mu.Unlock()
	if h.judge != nil {
		return h.judge(action)
	}
	return chat.Verdict{Allowed: true}, nil
}

func (h *fakeHost) Invoke(_ context.Context, callID string) (chat.Result, error) {
	return chat.Result{Text: "invoked " + callID}, nil
}

func (h *fakeHost) Show(context.Context, chat.Progress) error { return nil }

func (h *fakeHost) Report(ctx context.Context, result chat.Result) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.log = append(h.log, "report "+result.CallID)
	h.results[result.CallID] = result
	return nil
}

// run has an agent work for h in a workspace that holds a.txt, and returns that.
func run(ctx context.Context, t *testing.T, h *fakeHost) (string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.txt"), []byte("one\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	h.results = map[string]chat.Result{}
	a := New(h, chat.Setting{Dir: dir}, os.Environ())
	defer a.Close()
	return dir, a.Run(ctx, "do it")
}

func mustRun(t *testing.T, h *fakeHost) string {
	t.Helper()
	dir, err := run(t.Context(), t, h)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func content(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var read = chat.Call{Name: "read_file", Args: `{"file_path":"a.txt"}`}

func edit(from, to string) chat.Call {
	return chat.Call{Name: "replace", Args: fmt.Sprintf(`{"file_path":"a.txt","instruction":"x","old_string":%q,"new_string":%q}`, from, to)}
}

func shell(command string) chat.Call {
	return chat.Call{Name: "run_shell_command", Args: fmt.Sprintf(`{"command":%q}`, command)}
}

func TestReadsOverlapAndChangesKeepTheirPlace(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	h := &fakeHost{replies: [][]chat.Call{{read, read, edit("one", "two"), edit("two", "three"), read}}}
	h.judge = func(a chat.Action) (chat.Verdict, error) {
		if a.CallID <= "1.2" { // neither goes on until the other has begun
			both.Done()
			both.Wait()
		}
		return chat.Verdict{Allowed: true}, nil
	}
	mustRun(t, h)

	want := []string{"approve 1.3", "report 1.3", "approve 1.4", "report 1.4", "approve 1.5", "report 1.5"}
	if diff := cmp.Diff(want, h.log[4:]); diff != "" {
		t.Error(diff)
	}
	for id, want := range map[string]string{"1.1": "one\n", "1.2": "one\n", "1.5": "three\n"} {
		if got := h.results[id].Text; got != want {
			t.Errorf("call %s read %q, want %q", id, got, want)
		}
	}
}

func TestFailuresGoBackToTheModel(t *testing.T) {
	tests := []struct {
		name    string
		call    chat.Call
		allowed bool
		failure chat.Failure
		says    string
		file    string
	}{
		{"unknown tool", chat.Call{Name: "fly", Args: "{}"}, true, chat.UnknownTool, "read_file", "one\n"},
		{"broken arguments", chat.Call{Name: "write_file", Args: `{"file_path":"a.txt","content":"x`}, true, chat.BadArgs, "not run", "one\n"},
		{"failed edit", edit("absent", "two"), true, chat.Failed, "Error", "one\n"},
		{"denied edit", edit("one", "two"), false, chat.Denied, "use --yolo", "one\n"},
		{"allowed edit", edit("one", "two"), true, "", "a.txt", "two\n"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			h := &fakeHost{replies: [][]chat.Call{{tt.call}}, judge: func(chat.Action) (chat.Verdict, error) {
				return chat.Verdict{Allowed: tt.allowed, Reason: "use --yolo"}, nil
			}}
			dir := mustRun(t, h)
			if r := h.results["1.1"]; r.Failure != tt.failure || !strings.Contains(r.Text, tt.says) || len(h.turns) != 2 {
				t.Errorf("result %+v, then %d turns", r, len(h.turns))
			}
			if got := content(t, dir, "a.txt"); got != tt.file {
				t.Errorf("the file holds %q, want %q", got, tt.file)
			}
		})
	}
}

func TestNothingRunsWithoutAVerdict(t *testing.T) {
	broken := errors.New("no link")
	h := &fakeHost{replies: [][]chat.Call{{edit("one", "two")}}, judge: func(chat.Action) (chat.Verdict, error) {
		return chat.Verdict{Allowed: true}, broken
	}}
	dir, err := run(t.Context(), t, h)
	if got := content(t, dir, "a.txt"); !errors.Is(err, broken) || got != "one\n" {
		t.Errorf("error %v, file %q", err, got)
	}
}

func TestCancelReportsTheCallInHandAndStartsNoOther(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	h := &fakeHost{replies: [][]chat.Call{{shell("sleep 600"), edit("one", "two")}}, judge: func(chat.Action) (chat.Verdict, error) {
		cancel()
		return chat.Verdict{Allowed: true}, nil
	}}
	_, err := run(ctx, t, h)
	if !errors.Is(err, context.Canceled) || h.results["1.1"].Failure != chat.Cancelled {
		t.Errorf("error %v, results %+v", err, h.results)
	}
	if diff := cmp.Diff([]string{"approve 1.1", "report 1.1"}, h.log); diff != "" {
		t.Error(diff)
	}
}

func TestLoops(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the commands need bash")
	}
	tests := []struct {
		name    string
		cycle   []chat.Call
		times   int
		stopsAt int // the number of turns, or 0 if it must finish
	}{
		{"a failing edit", []chat.Call{edit("absent", "two")}, 20, 5},
		{"a failing edit and a read", []chat.Call{read, edit("absent", "two")}, 20, 10},
		{"an edit and its undoing", []chat.Call{edit("one", "two"), edit("two", "one")}, 20, 20},
		{"a failing command", []chat.Call{shell("echo no; exit 3")}, 20, 5},
		{"a command that says the same", []chat.Call{shell("echo yes")}, 120, 100},
		{"a failing command whose output changes", []chat.Call{shell("echo 1 >> n; wc -l n; exit 1")}, 20, 0},
		{"a failing command between changes", []chat.Call{shell("exit 1"), shell("echo 1 >> n; wc -l n")}, 10, 0},
		{"a silent command", []chat.Call{shell("echo 1 >> calls.txt")}, 50, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			h := new(fakeHost)
			for _, call := range slices.Repeat(tt.cycle, tt.times) {
				h.replies = append(h.replies, []chat.Call{call})
			}
			_, err := run(t.Context(), t, h)
			warned := slices.ContainsFunc(h.turns[1:], func(turn chat.Turn) bool { return turn.Text != "" })
			if tt.stopsAt == 0 {
				if err != nil || warned || len(h.results) != len(h.replies) {
					t.Errorf("error %v, warned %t, %d results", err, warned, len(h.results))
				}
			} else if err == nil || !strings.Contains(err.Error(), "loop") || !warned || len(h.turns) != tt.stopsAt {
				t.Errorf("error %v, warned %t, %d turns, want %d", err, warned, len(h.turns), tt.stopsAt)
			}
		})
	}
}

func TestBriefIsStableAndDescribesTheSetting(t *testing.T) {
	setting := chat.Setting{Dir: t.TempDir(), Sandboxed: true, Rules: []string{"There is no network."}}
	var briefs []*chat.Brief
	for _, prompt := range []string{"one thing", "another"} {
		h := new(fakeHost)
		a := New(h, setting, nil)
		t.Cleanup(a.Close)
		if err := a.Run(t.Context(), prompt); err != nil || h.turns[0].Text != prompt {
			t.Fatalf("error %v, turns %+v", err, h.turns)
		}
		briefs = append(briefs, h.turns[0].Brief)
	}
	if diff := cmp.Diff(briefs[0], briefs[1]); diff != "" {
		t.Error(diff)
	}
	for _, want := range []string{fmt.Sprintf("%q", setting.Dir), "run in a sandbox"} {
		if !strings.Contains(briefs[0].System, want) {
			t.Errorf("the system prompt lacks %q", want)
		}
	}
	if !slices.Contains(briefs[0].Rules, "There is no network.") || strings.Contains(briefs[0].System, "no network") {
		t.Errorf("the rules, which can change, belong beside the system prompt: %q", briefs[0].Rules)
	}
	if !strings.Contains(systemPrompt(chat.Setting{}), "There is no sandbox") {
		t.Error("the system prompt does not say that there is no sandbox")
	}
}
