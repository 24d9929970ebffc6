package sandbox

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"iflow/hack/testproject"
	"iflow/internal/guest/roles"
	"iflow/internal/host/config"
	"iflow/internal/host/notice"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

func TestMain(m *testing.M) {
	roles.Play()
	m.Run()
}

func start(t *testing.T, opts config.Options) *Sandbox {
	t.Helper()
	cfg := testproject.Load(t, opts)
	b, err := Start(t.Context(), Options{Config: cfg, Notices: notice.New(cfg.Redact, func(string) {})})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func output(t *testing.T, b *Sandbox, script string) (string, error) {
	t.Helper()
	var out, complaints strings.Builder
	_, err := b.Exec(t.Context(), link.Command{Argv: words.InShell(script)}, link.Stdio{Out: &out, Err: &complaints})
	return out.String(), err
}

func TestARestartHidesASecretAgain(t *testing.T) {
	opts := testproject.New(t, map[string]string{".env": "OLD=1"})
	b := start(t, opts)
	if path, stale := b.Stale(); stale {
		t.Fatalf("%s is stale from the start", path)
	}
	testproject.Write(t, opts.Dir, "saved", "NEW=2")
	if err := os.Rename(filepath.Join(opts.Dir, "saved"), filepath.Join(opts.Dir, ".env")); err != nil {
		t.Fatal(err)
	}
	if path, stale := b.Stale(); !stale || filepath.Base(path) != ".env" {
		t.Fatalf("got %q, %t", path, stale)
	}
	if err := b.Restart(t.Context(), b.Config, chat.Setting{}); err != nil {
		t.Fatal(err)
	}
	if got, err := output(t, b, "cat .env README.md"); got != "A project.\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPrintedTextNeverFillsInAHintThatWidensTheSandbox(t *testing.T) {
	shared, elsewhere := t.TempDir(), t.TempDir()
	server := httptest.NewServer(nil)
	defer server.Close()
	port := server.URL[strings.LastIndexByte(server.URL, ':')+1:]
	cfg := testproject.Load(t, testproject.New(t, map[string]string{".env": "A=1"}, "SANDBOX_MOUNTS="+shared))
	var told strings.Builder
	b, err := Start(t.Context(), Options{Config: cfg, Notices: notice.New(cfg.Redact, func(text string) { told.WriteString(text + "\n") })})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for printed, want := range map[string]string{
		"cp: /etc/passwd: Read-only file system":                            "is outside the workspace",
		"cp: " + shared + "/f: Read-only file system":                       "is shared read-only",
		"cat: " + cfg.UserHome + "/.ssh/id_rsa: No such file":               "is in your home folder",
		"cp: ./.env: Read-only file system":                                 "is hidden",
		"curl: Failed to connect to localhost port " + port + ": no answer": "has a server on port " + port,
		"cat: " + elsewhere + ": No such file":                              "your machine has",
	} {
		told.Reset()
		b.Explain("make", printed)
		if got := told.String(); !strings.Contains(got, want) || regexp.MustCompile(`SANDBOX_MOUNTS|--mount /|--reveal|--forward-port \d`).MatchString(got) {
			t.Errorf("for %q, want %q and no setting to paste, got %q", printed, want, got)
		}
	}
	for _, speaker := range []string{"iflow", "dial tcp"} { // the first is the proxy's own answer
		if b.Explain("go get", "go: "+speaker+": connect: network is unreachable"); strings.Contains(told.String(), "did not use its proxy") != (speaker != "iflow") {
			t.Errorf("a failure of %s got %q", speaker, told.String())
		}
	}
	if b.Explain("cat .env", ""); !strings.Contains(told.String(), "--reveal .env") {
		t.Errorf("a command that names a secret got %q", told.String())
	}
}

func TestBusyUntilTheLastProcessEnds(t *testing.T) {
	b := start(t, testproject.New(t, nil))
	if _, err := output(t, b, "true"); err != nil || b.Busy(t.Context()) {
		t.Fatalf("busy after a command that has ended; %v", err)
	}
	if _, err := output(t, b, "setsid sh -c 'touch ready; sleep 600' >/dev/null 2>&1 & until test -e ready; do :; done"); err != nil || !b.Busy(t.Context()) {
		t.Fatalf("not busy beside a background job; %v", err)
	}
	if b.Stop(); b.Busy(t.Context()) {
		t.Error("busy after it has stopped")
	}
	if _, err := output(t, b, "true"); !errors.Is(err, ErrStopped) {
		t.Errorf("a command in a stopped sandbox gave %v", err)
	}
	if off := start(t, testproject.New(t, nil, "GEMINI_SANDBOX=false")); !off.Busy(t.Context()) {
		t.Error("without a sandbox that cannot be known")
	}
}

func TestAFailedStartSaysSo(t *testing.T) {
	cfg := testproject.Load(t, testproject.New(t, nil, "SANDBOX_MOUNTS=/no/such/folder"))
	if _, err := Start(t.Context(), Options{Config: cfg, Notices: notice.New(cfg.Redact, func(string) {})}); !errors.Is(err, ErrStart) {
		t.Errorf("got %v", err)
	}
}
