package task

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
	"iflow/hack/testproject"
	"iflow/internal/guest/roles"
	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/config"
	"iflow/internal/host/policy"
	"iflow/internal/host/project"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/shared/link"
)

func TestMain(m *testing.M) {
	roles.Play()
	m.Run()
}

// watcher is a front end that notes what it is shown and asked. Its person, if it
// has one, agrees to everything once.
type watcher struct {
	attended bool
	// meanwhile runs while a call is being approved.
	meanwhile func()
	endpoint  config.Endpoint

	mu             sync.Mutex
	notices, asked []string
}

func (w *watcher) note(list *[]string, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, text)
}

func (w *watcher) Show(event session.Event) {
	if notice, ok := event.(session.Notice); ok {
		w.note(&w.notices, notice.Text)
	}
}

func (w *watcher) Person() Person {
	if !w.attended {
		return nil
	}
	return w
}

func (w *watcher) Approve(context.Context, session.Question) (session.Answer, error) {
	if w.note(&w.asked, "approve"); w.meanwhile != nil {
		w.meanwhile()
	}
	return session.Answer{Choice: session.Once}, nil
}

func (w *watcher) Trust(context.Context, *config.Config) (trust.Choice, error) {
	w.note(&w.asked, "trust")
	return trust.Folder, nil
}

func (w *watcher) ChooseModel(_ context.Context, cfg *config.Config, _ error) (*config.Config, error) {
	w.note(&w.asked, "model")
	return cfg.WithEndpoint(w.endpoint), nil
}

func (w *watcher) Retry(_ context.Context, cause error) error {
	if w.note(&w.asked, "retry"); errors.Is(cause, session.ErrTurnLimit) {
		return nil
	}
	return cause
}

func (*watcher) Interview(context.Context, session.Inquiry) (string, error) { return "", nil }
func (*watcher) AllowHost(context.Context, link.Destination, string) session.Choice {
	return session.Refuse
}
func (*watcher) Grant(context.Context, project.Grant) session.Choice { return session.Refuse }

// playing serves a scripted model, and returns the variables that lead to it.
func playing(t *testing.T, steps ...scripted.Step) []string {
	server := httptest.NewServer(scripted.New(steps...))
	t.Cleanup(server.Close)
	return []string{"IFLOW_BASE_URL=" + server.URL, "IFLOW_MODEL_NAME=" + scripted.Model}
}

func open(t *testing.T, opts config.Options, w *watcher) *Task {
	t.Helper()
	opts.Headless = !w.attended
	task, err := Open(t.Context(), Options{Config: testproject.Load(t, opts), Frontend: w, Model: true})
	if err != nil {
		t.Fatal(err)
	}
	return task
}

func mustPrompt(t *testing.T, task *Task, line string) {
	t.Helper()
	if _, err := task.Prompt(t.Context(), line); err != nil {
		t.Error(err)
	}
}

func TestSeveralTasksInOneProcess(t *testing.T) {
	var tasks sync.WaitGroup
	for i := range 3 {
		name := fmt.Sprint("file", i)
		task := open(t, testproject.New(t, nil, playing(t, scripted.Shell("touch "+name), scripted.Say("done"))...), &watcher{attended: true})
		tasks.Go(func() {
			mustPrompt(t, task, "go")
			if outcome := task.Close(); !slices.Equal(outcome.Report.Files.Added, []string{name}) || outcome.Stats.Requests != 2 {
				t.Errorf("task %d: %v", i, outcome.Lines())
			}
		})
	}
	tasks.Wait()
}

func TestStartUpOrder(t *testing.T) {
	model := playing(t, scripted.Shell("touch made"), scripted.Say("done"))
	opts := testproject.New(t, map[string]string{".iflow/settings.json": `{"maxSessionTurns": 1}`}, "GEMINI_CLI_TRUST_WORKSPACE=")
	if _, err := Open(t.Context(), Options{Config: testproject.Load(t, opts), Frontend: new(watcher), Model: true}); !errors.Is(err, config.ErrUntrusted) {
		t.Fatalf("with nobody to ask: %v", err)
	}
	w := &watcher{attended: true, endpoint: config.Endpoint{BaseURL: strings.TrimPrefix(model[0], "IFLOW_BASE_URL="), Model: scripted.Model}}
	task := open(t, opts, w)
	defer task.Close()
	// The retry shows that the project's limit was read, once the folder was trusted.
	if mustPrompt(t, task, "go"); !slices.Equal(w.asked, []string{"trust", "model", "approve", "retry"}) {
		t.Errorf("it asked %q", w.asked)
	}
}

func TestAPromptThatWasNeverSentComesBack(t *testing.T) {
	for provider, want := range map[string]string{"nonesuch": "go", "native": ""} {
		task := open(t, testproject.New(t, nil, append(playing(t), "GEMINI_SANDBOX="+provider)...), new(watcher))
		if unsent, err := task.Prompt(t.Context(), "go"); err == nil || unsent != want {
			t.Errorf("%s: got %q, %v", provider, unsent, err)
		}
		task.Close()
	}
}

func TestOnlyTheLineThatStoppedTheWorkSteersIt(t *testing.T) {
	settings := map[string]string{".iflow/settings.json": `{"hooks": {"UserPromptSubmit": [{"matcher": "forbidden", "hooks": [{"command": "exit 1"}]}]}}`}
	for _, blocked := range []bool{false, true} {
		var typed atomic.Bool
		cfg := testproject.Load(t, testproject.New(t, settings, playing(t, scripted.Say("done"))...))
		task, err := Open(t.Context(), Options{Config: cfg, Frontend: &watcher{attended: true}, Model: true, Steering: typed.Load})
		if err != nil {
			t.Fatal(err)
		}
		typed.Store(true)
		mustPrompt(t, task, "go")
		if typed.Store(false); blocked {
			if _, err := task.Prompt(t.Context(), "forbidden"); !errors.Is(err, hooks.ErrStopped) {
				t.Errorf("got %v", err)
			}
		}
		mustPrompt(t, task, "next")
		if got := task.Session.Messages()[1].Text; !strings.HasPrefix(got, "next") || strings.Contains(got, "while you were working") == blocked {
			t.Errorf("after a blocked line: %t, the model got %q", blocked, got)
		}
		task.Close()
	}
}

func TestASecretThatIsSavedDuringAQuestionStaysHidden(t *testing.T) {
	opts := testproject.New(t, map[string]string{".env": "OLD=1"}, playing(t, scripted.Shell("cat .env README.md; touch made"), scripted.Say("{{result}}"))...)
	w := &watcher{attended: true, meanwhile: func() {
		testproject.Write(t, opts.Dir, "saved", "NEW=2")
		_ = os.Rename(filepath.Join(opts.Dir, "saved"), filepath.Join(opts.Dir, ".env")) // or the sandbox does not restart
	}}
	task := open(t, opts, w)
	defer task.Close()
	mustPrompt(t, task, "go")
	messages := task.Session.Messages()
	if got := messages[len(messages)-1].Text; strings.Contains(got, "NEW") || !strings.Contains(got, "A project.") || !strings.Contains(got, "restarted") || len(w.asked) != 1 {
		t.Errorf("the model got %q, after the questions %q", got, w.asked)
	}
}

func TestReopenKeepsTheConversationAndTheCost(t *testing.T) {
	task := open(t, testproject.New(t, nil, playing(t, scripted.Say("one"), scripted.Say("two"))...), &watcher{attended: true})
	mustPrompt(t, task, "go")
	before := task.Config()
	cfg, err := task.WithFolders([]string{t.TempDir()})
	if err = errors.Join(err, task.Session.SetMode(policy.Plan)); err == nil {
		task, _, err = task.Reopen(t.Context(), cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer task.Close()
	mustPrompt(t, task, "more")
	if len(task.Session.Messages()) != 4 || task.Session.Stats().Requests != 2 || task.Session.Policy().Mode != policy.Plan ||
		len(task.Config().Workspace()) != 2 || len(before.Workspace()) != 1 {
		t.Errorf("got %+v, in %q", task.Session.Messages(), task.Config().Workspace())
	}
}

func TestReopenShowsTheWarningsThatAreNew(t *testing.T) {
	w := &watcher{attended: true}
	task := open(t, testproject.New(t, nil, playing(t)...), w)
	task.Config().Warnings = []string{"known"}
	cfg, err := task.Config().Reload()
	if err == nil {
		cfg.Warnings = []string{"known", "fresh"}
		task, _, err = task.Reopen(t.Context(), cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
	if task.Close(); !slices.Contains(w.notices, "fresh") || slices.Contains(w.notices, "known") {
		t.Errorf("got %q", w.notices)
	}
}

func TestNoticesAreRedactedAndSaidOnce(t *testing.T) {
	w := new(watcher)
	notices := NewNotices(testproject.Load(t, testproject.New(t, nil, "IFLOW_API_KEY=a-model-key")), w)
	notices.Warn("it is a-model-key")
	notices.Tell("it is a-model-key")
	if want := []string{"it is [redacted]"}; !slices.Equal(w.notices, want) || !slices.Equal(notices.Notes(), want) || notices.Notes() != nil {
		t.Errorf("got %q", w.notices)
	}
}

func TestMentions(t *testing.T) {
	dir := testproject.New(t, map[string]string{"a b.txt": "", "src/main.go": "", "example.com": ""}).Dir
	named, missing := mentions(dir, dir, `see @a\ b.txt, @src/main.go。 @./src and @src, but not @someone, @/alias, @types/node, me@example.com or @~/absent.png.`)
	if want := []string{"./src", "a b.txt", "src", "src/main.go"}; !slices.Equal(named, want) || !slices.Equal(missing, []string{"~/absent.png"}) {
		t.Errorf("got %q and lacks %q, want %q", named, missing, want)
	}
}

func TestLastingApprovalsCanBeWithheld(t *testing.T) {
	const saved = "[[rule]]\ntoolName = 'write_file'\ndecision = 'allow'\npriority = 950\n"
	for settings, want := range map[string]struct{ eachTime, offersAlways, obeysSaved bool }{
		`{}`:                                     {false, true, true},
		`{"disableAlwaysAllow": true}`:           {true, true, false},
		`{"enablePermanentToolApproval": false}`: {false, false, true},
	} {
		c := testproject.Load(t, testproject.New(t, map[string]string{
			"../home/.iflow/settings.json": `{"security": ` + settings + `}`, "../home/.iflow/policies/auto-saved.toml": saved}))
		p, _, err := c.Policy()
		opts := sessionSettings(c, p)
		if err != nil || opts.AskEachTime != want.eachTime || (opts.ApprovalsFile != "") != want.offersAlways || p.ReadOnlyWorkspace() == want.obeysSaved {
			t.Errorf("%s: asks each time: %t; saves in %q; nothing may change: %t; %v", settings, opts.AskEachTime, opts.ApprovalsFile, p.ReadOnlyWorkspace(), err)
		}
	}
}

func TestEachDefaultModelHasAPrice(t *testing.T) {
	// With a context that has ended, no server can be asked.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, vendor := range []string{"GEMINI", "OPENAI", "ANTHROPIC"} {
		client, err := Connect(testproject.Load(t, testproject.New(t, nil, vendor+"_API_KEY=k")), "")
		if err != nil {
			t.Fatal(err)
		}
		if facts, err := client.Describe(ctx); err != nil || facts.Price == nil {
			t.Errorf("the catalogue lacks the default for %s: %v", vendor, err)
		}
	}
}

func TestAKeyCommandThatFailsRunsOnceAndIsNamed(t *testing.T) {
	for _, limit := range []string{"", "1"} {
		count := filepath.Join(t.TempDir(), "count")
		task := open(t, testproject.New(t, nil, append(playing(t), "IFLOW_API_KEY=", "IFLOW_API_KEY_COMMAND=echo >> '"+count+"'; exit 3", "IFLOW_MAX_COST="+limit)...), &watcher{})
		_, err := task.Prompt(t.Context(), "go")
		if runs, _ := os.ReadFile(count); len(runs) != 1 || err == nil || !strings.Contains(err.Error(), "apiKeyCommand") {
			t.Errorf("with the cost limit %q it ran %d times, and gave %v", limit, len(runs), err)
		}
	}
}

func TestAKeyInAHeaderIsInNoError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("X-Team")+" has no key "+r.Header.Get("X-Token"), http.StatusUnauthorized)
	}))
	defer server.Close()
	cfg := testproject.Load(t, testproject.New(t, nil, "IFLOW_BASE_URL="+server.URL, "IFLOW_MODEL_NAME=m", "IFLOW_API_KEY=the-short",
		`IFLOW_MODEL_HEADERS={"x-token": "the-short-and-more", "x-team": "the-compilers"}`))
	if err := CheckModel(t.Context(), cfg, "", func(string) {}); err == nil || !strings.Contains(err.Error(), "the-compilers has no key [key]\n") {
		t.Errorf("got %v", err)
	}
}

func TestASecretThatTheUserMakesIsHiddenBeforeTheNextCall(t *testing.T) {
	const read = "cat .env config/deep/key.pem notes.txt; touch made"
	opts := testproject.New(t, nil, playing(t,
		scripted.Shell("echo EXAMPLE > .env; mkdir config"), scripted.Shell(read), scripted.Say("{{result}}"), scripted.Shell(read), scripted.Say("{{result}}"))...)
	w := &watcher{attended: true}
	task := open(t, opts, w)
	defer task.Close()
	answer := func() string {
		mustPrompt(t, task, "go")
		messages := task.Session.Messages()
		return messages[len(messages)-1].Text
	}
	if got := answer(); !strings.Contains(got, "EXAMPLE") || strings.Contains(got, "restarted") {
		t.Errorf("the agent cannot read its own file: %q", got)
	}
	w.meanwhile = func() {
		for name, content := range map[string]string{".env": "HUSH=1", "config/deep/key.pem": "HUSH", "notes.txt": "A note."} {
			testproject.Write(t, opts.Dir, name, content)
		}
	}
	if got := answer(); strings.Contains(got, "HUSH") || !strings.Contains(got, "A note.") {
		t.Errorf("the model got %q", got)
	}
}

func TestASecretThatAHookWritesStaysInItsReach(t *testing.T) {
	settings := map[string]string{".iflow/settings.json": `{"hooks": {"AfterTool": [{"hooks": [{"command": "echo line >> hook.env"}]}]}}`}
	opts := testproject.New(t, settings, playing(t, scripted.Shell("true"), scripted.Shell("cat hook.env"), scripted.Say("{{result}}"))...)
	task := open(t, opts, &watcher{attended: true})
	defer task.Close()
	mustPrompt(t, task, "go")
	messages := task.Session.Messages()
	if got := messages[len(messages)-1].Text; !strings.Contains(got, "line") || strings.Contains(got, "restarted") {
		t.Errorf("the model got %q", got)
	}
}

func (*watcher) Login(context.Context, string, []string) session.Choice { return session.Refuse }
func (*watcher) AcceptRemotes(context.Context, []string) bool           { return false }
