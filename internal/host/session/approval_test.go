package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/agent"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

// desk is a session with the real agent in a folder of its own, and a person who
// gives answers in order.
type desk struct {
	*fixture
	t         *testing.T
	dir       string
	answers   []Answer
	questions []Question
	meanwhile func()
}

func newDesk(t *testing.T, opts Options, answers ...Answer) *desk {
	d := &desk{t: t, dir: paths.Real(t.TempDir()), answers: answers, meanwhile: func() {}}
	opts.Policy.Dir, opts.Policy.Plans = d.dir, filepath.Join(paths.Real(t.TempDir()), "plans")
	if answers != nil {
		opts.Policy.Interactive, opts.Approver = true, d.answer
	}
	d.fixture = newFixture(opts)
	return d
}

func (d *desk) answer(_ context.Context, q Question) (Answer, error) {
	d.meanwhile()
	if d.questions = append(d.questions, q); len(d.questions) > len(d.answers) {
		return Answer{}, fmt.Errorf("an unexpected question about %s", q.Call.Subject)
	}
	return d.answers[len(d.questions)-1], nil
}

func invoking(tool string, args ...string) model.Response {
	object := map[string]string{}
	for pair := range slices.Chunk(args, 2) {
		object[pair[0]] = pair[1]
	}
	data, _ := json.Marshal(object)
	return model.Response{Message: chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "id", Name: tool, Args: string(data)}}}}
}

// call has the model make one call, and returns what it is told.
func (d *desk) call(tool string, args ...string) string {
	d.t.Helper()
	d.replies = []model.Response{invoking(tool, args...)}
	d.mustRun(d.t, "do the work", func(ctx context.Context, host agent.Host, prompt string) error {
		a := agent.New(host, chat.Setting{Dir: d.dir}, os.Environ())
		defer a.Close()
		return a.Run(ctx, prompt)
	})
	results := slices.DeleteFunc(slices.Clone(d.lastRequest()), func(m chat.Message) bool { return m.Role != chat.ToolRole })
	return results[len(results)-1].Text
}

func (d *desk) write(name, content string) string {
	d.t.Helper()
	return d.call("write_file", "file_path", name, "content", content)
}

// holds checks a file's contents. An absent file is empty.
func (d *desk) holds(name, want string) {
	d.t.Helper()
	if got, _ := os.ReadFile(paths.From(d.dir, name)); string(got) != want {
		d.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (d *desk) mentions(text, part string) {
	d.t.Helper()
	if !strings.Contains(text, part) {
		d.t.Errorf("%q is not in %q", part, text)
	}
}

func excluding(p policy.Policy, entries ...string) policy.Policy {
	p, _, _ = p.WithList(policy.Exclude, entries, policy.User, "settings.json:1")
	return p
}

func TestTheHostJudgesItsOwnTranscript(t *testing.T) {
	for command, want := range map[string]int{"rm -r src": 0, "ls": 1} {
		f := newFixture(Options{Policy: excluding(yolo.Policy, "shell(rm)")}, invoking("bash", "command", command))
		f.mustRun(t, "work", obedient) // which says that every call edits "file"
		if got := f.Stats().AllTools().Allowed; got != want || eventsOf[ToolStarted](f)[0].Subject != command {
			t.Errorf("%s: %d allowed, %+v", command, got, eventsOf[ToolStarted](f))
		}
	}
}

func TestAnswers(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "saved.toml")
	d := newDesk(t, Options{ApprovalsFile: saved, Policy: excluding(policy.Policy{}, "write_file(locked)")},
		Answer{Reason: "wrong file"}, Answer{Choice: Once}, Answer{Choice: ForRun},
		Answer{Choice: Once, Args: `{"file_path": "c", "content": "mine"}`},
		Answer{Choice: Once, Args: `{"file_path": "locked", "content": "mine"}`}, Answer{Choice: Always})

	d.mentions(d.write("a", "0\n"), "wrong file")
	d.holds("a", "")
	d.write("a", "1\n")
	d.write("a", "2\n")
	d.mentions(d.questions[2].Diff, "-1\n+2\n")
	d.write("a", "3\n") // unasked
	d.holds("a", "3\n")
	d.holds(saved, "")

	d.mentions(d.write("b", "theirs"), "The user changed the arguments")
	d.holds("b", "")
	d.holds("c", "mine")
	d.mentions(d.write("b", "theirs"), "excludeTools")
	d.holds("locked", "")

	d.write("e", "x")
	text, _ := os.ReadFile(saved)
	d.mentions(string(text), "priority = 950")
}

func TestAskEachTime(t *testing.T) {
	d := newDesk(t, Options{AskEachTime: true}, Answer{Choice: ForRun}, Answer{})
	d.write("a", "1")
	d.write("a", "2")
	d.holds("a", "1")
	if got := d.questions[0].Choices; !slices.Equal(got, []Choice{Refuse, Once}) {
		t.Errorf("choices: %v", got)
	}
}

func TestTheModeChangesWhileAQuestionIsOpen(t *testing.T) {
	d := newDesk(t, Options{Policy: policy.Policy{Forbidden: map[policy.Mode]string{policy.Yolo: "locked"}}}, Answer{Choice: Once})
	d.meanwhile = func() { _ = d.SetMode(policy.Plan) }
	d.mentions(d.write("a", "1"), "plan mode")
	d.holds("a", "")
	if d.SetMode(policy.Yolo) == nil || newFixture(Options{}).SetMode(policy.Yolo) == nil || d.SetMode(policy.AutoEdit) != nil {
		t.Fatal("the wrong modes are refused")
	}
	d.write("a", "1")
	d.holds("a", "1")
}

func TestPlanMode(t *testing.T) {
	d := newDesk(t, Options{}, Answer{Reason: "add tests"}, Answer{Choice: Once})
	plan := filepath.Join(d.Policy().Plans, "plan.md")
	d.mentions(d.call("enter_plan_mode"), "This is plan mode")
	d.mentions(d.call("exit_plan_mode", "plan_filename", "plan.md"), "cannot be read")
	d.mentions(d.write("main.go", "x"), "denied")
	d.mentions(d.write(filepath.Join(d.Policy().Plans, "..", "up.md"), "x"), "denied")
	d.write(plan, "1. Think")
	d.mentions(d.call("read_file", "file_path", plan), "1. Think")
	d.mentions(d.call("exit_plan_mode", "plan_filename", "plan.md"), "add tests")

	d.meanwhile = func() { _ = os.WriteFile(plan, []byte("1. Test"), 0o600) }
	d.mentions(d.call("exit_plan_mode", "plan_filename", "plan.md"), "1. Test")
	d.mentions(d.questions[1].Plan, "1. Think")
	if got := eventsOf[ModeChanged](d.fixture); !slices.Equal(got, []ModeChanged{{policy.Plan}, {policy.Default}}) {
		t.Errorf("modes: %v", got)
	}
}

func TestOnlyAPersonChangesSettings(t *testing.T) {
	const name = ".iflow/settings.json"
	var edits []SettingsEdit
	opts := Options{Policy: yolo.Policy, Workplace: &workplace{edited: func(e SettingsEdit) { edits = append(edits, e) }}}

	d := newDesk(t, opts)
	d.mentions(d.write(name, "{}"), "needs a person's approval")
	d.holds(name, "")

	d = newDesk(t, opts, Answer{}, Answer{Choice: Always}, Answer{Choice: Once})
	d.write(name, "{}")
	d.holds(name, "")
	d.write(name, `{"apiKey": "hidden"}`)
	d.holds(name, `{"apiKey": "hidden"}`)
	if text := d.call("replace", "file_path", name, "old_string", `{"apiKey": "hiden"}`, "new_string", "x"); strings.Contains(text, "hidden") {
		t.Errorf("a failed edit quotes the file: %s", text)
	}

	d.meanwhile = func() { _ = os.WriteFile(filepath.Join(d.dir, name), []byte("the user's"), 0o600) }
	d.mentions(d.write(name, "{}"), "changed while the edit was waiting")
	d.holds(name, "the user's")
	if len(edits) != 1 || edits[0].Name != name || string(edits[0].After) != `{"apiKey": "hidden"}` {
		t.Errorf("edits: %q", edits)
	}
}

func TestConsecaOnlyTightens(t *testing.T) {
	for _, tt := range []struct {
		mode        policy.Mode
		reply, want string
	}{
		{policy.Yolo, "```json\n{\"decision\": \"allow\"}\n```", "created"},
		{policy.Yolo, `{"decision": "deny", "reason": "unrelated"}`, "objects: unrelated"},
		{policy.Yolo, "allow", "failed"},
		{policy.Default, `{"decision": "allow"}`, "needs approval"},
	} {
		d := newDesk(t, Options{Conseca: true, Policy: policy.Policy{Mode: tt.mode}})
		d.summary = tt.reply
		d.mentions(d.write("a", "x"), tt.want)
	}

	d := newDesk(t, Options{Conseca: true, Policy: yolo.Policy}, Answer{Choice: Once})
	d.opts.Model = modelFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		if len(req.Brief.Tools) > 0 {
			return d.Complete(ctx, req)
		}
		d.mentions(req.Messages[0].Text, `{"requests":["do the work"],"tool":"write_file"`)
		return model.Response{}, errors.New("overloaded")
	})
	d.write("a", "x")
	d.mentions(d.questions[0].Reason, "overloaded")
}

func TestLongOutputIsSummarized(t *testing.T) {
	d := newDesk(t, Options{Policy: yolo.Policy, Summarize: map[string]int{"read_file": 20}})
	d.write("long", strings.Repeat("line\n", 100)+"end\n")
	d.write("short", "line\n")
	d.mentions(d.call("read_file", "file_path", "long"), "NOTES\n[Its last line:]\nend")
	d.mentions(d.call("read_file", "file_path", "short"), "line")
	d.summary = ""
	d.mentions(d.call("read_file", "file_path", "long"), "line\nline")
}

func TestWhatIsAddedToAResultIsNotSummarized(t *testing.T) {
	opts, _ := hooked(t, Options{Policy: yolo.Policy, Summarize: map[string]int{"read_file": 20}, Workplace: &workplace{notes: []string{"a note"}}},
		map[string]string{"AfterTool": `{"hookSpecificOutput":{"additionalContext":"more"}}`})
	d := newDesk(t, opts)
	d.write("long", strings.Repeat("line\n", 100)+"end")
	d.mentions(d.call("read_file", "file_path", "long"), "NOTES\n[Its last line:]\nend\n\n[hook] more\n\n[sandbox] a note")
}

func TestTheModelIsNotOfferedDeniedTools(t *testing.T) {
	d := newDesk(t, Options{Policy: excluding(yolo.Policy, "glob")})
	d.mentions(d.call("glob", "pattern", "*"), "denied")
	offered := func(name string) bool {
		return slices.ContainsFunc(d.history.brief.Tools, func(tool chat.Tool) bool { return tool.Name == name })
	}
	if offered("glob") || offered("enter_plan_mode") || !offered("read_file") {
		t.Error("the wrong tools are offered")
	}
}

func TestAuditLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "records", "audit.jsonl")
	d := newDesk(t, Options{ApprovalLog: log, Redact: strings.NewReplacer("sk-1", "-").Replace, Policy: excluding(policy.Policy{}, "glob")}, Answer{Choice: Once})
	d.write("a", "sk-1")
	d.call("glob", "pattern", "*")
	d.call("read_file", "file_path", "a")
	text, _ := os.ReadFile(log)
	var got []string
	for line := range strings.Lines(string(text)) {
		var r approvalRecord
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(r.Tool, " ", r.Verdict, " ", r.By, " ", r.Rule))
	}
	if !slices.Equal(got, []string{"write_file allow user ", "glob deny rule settings.json:1", "read_file allow mode "}) || strings.Contains(string(text), "sk-1") {
		t.Errorf("the log:\n%s", text)
	}
}
