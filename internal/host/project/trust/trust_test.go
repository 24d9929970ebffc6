//go:build unix

package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"iflow/internal/host/project/state"
	"iflow/internal/shared/paths"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheNearestRuleGoverns(t *testing.T) {
	root := paths.Real(t.TempDir())
	s := Store{State: state.Dir(root + "/state"), Peer: root + "/peer.json"}
	must(t, os.Mkdir(root+"/real", 0o700), os.Symlink("real", root+"/link"), os.WriteFile(s.Peer, []byte(strings.ReplaceAll(`{
		"@/code/a-long-name": "TRUST_PARENT", // and so its neighbours
		"@/code/b/": "DO_NOT_TRUST", "@/link": "TRUST_FOLDER", "@/both": "TRUST_FOLDER", "@/c/d": "DO_NOT_TRUST",
	}`, "@", root)), 0o600), s.Decide(root+"/both", Refuse, Snapshot{}), s.Decide(root+"/c/d", Parent, Snapshot{}))
	check := func(dir string, want Level) {
		t.Helper()
		if got, err := s.Judge(root+dir, Snapshot{}); err != nil || got.Level != want {
			t.Errorf("%s is %s (%v), want %s", dir, got.Level, err, want)
		}
	}
	for dir, want := range map[string]Level{
		"": Unknown, "/code": Trusted, "/code/c/d": Trusted, "/code/b": Distrusted, "/code/b/sub": Distrusted, "/code/bb": Trusted,
		"/code2": Unknown, "/real": Trusted, "/both": Distrusted, "/c/d": Trusted,
	} {
		check(dir, want)
	}
	must(t, s.Forget(root+"/both"))
	check("/both", Trusted)

	// The first look at /code bound it to having no files.
	got, err := s.Judge(root+"/code", Files{".iflow/.env": {}}.Snapshot(nil, nil))
	if err != nil || got.Level != Changed {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTrustThatTheFirstReleaseBoundHoldsAndThenCoversLargeHooks(t *testing.T) {
	dir := paths.Real(t.TempDir())
	s, hooks := Store{State: state.Dir(t.TempDir())}, dir+"/.iflow/hooks/"
	must(t, os.MkdirAll(hooks, 0o700), os.WriteFile(hooks+"huge", nil, 0o600), os.Truncate(hooks+"huge", maxTreeBytes+1),
		os.WriteFile(hooks+"large", make([]byte, MaxFileBytes+1), 0o600), os.WriteFile(dir+"/script", nil, 0o600), os.Symlink(dir+"/script", hooks+"linked"),
		s.Decide(dir, Folder, Snapshot{Digests: map[string]string{".iflow/hooks/huge": "unreadable", ".iflow/hooks/large": "unreadable", ".iflow/hooks/linked": "unreadable"}}))
	check := func(want string) {
		t.Helper()
		if got, err := s.Judge(dir, Read(dir).Snapshot(nil, nil)); err != nil || strings.Join(got.Changes, ", ") != want {
			t.Errorf("got %q (%v), want %q", got.Changes, err, want)
		}
	}
	check("")
	must(t, os.Truncate(hooks+"huge", 1), os.Truncate(hooks+"large", MaxFileBytes+2), os.Truncate(dir+"/script", 1))
	check(".iflow/hooks/huge has changed, .iflow/hooks/large has changed, .iflow/hooks/linked has changed")
}

func TestHostileFilesAreNotRead(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	must(t, os.MkdirAll(dir+"/.iflow/policies", 0o700), os.WriteFile(outside, []byte("secret"), 0o600), os.WriteFile(dir+"/inside", []byte("fine"), 0o600),
		os.Symlink(outside, dir+"/.iflow/settings.json"), os.Symlink("../inside", dir+"/.iflow/.env"),
		syscall.Mkfifo(dir+"/.env", 0o600), syscall.Mkfifo(dir+"/.gemini", 0o600),
		os.WriteFile(dir+"/.iflow/sandbox.Dockerfile", make([]byte, MaxFileBytes+1), 0o600))
	for i := range maxMatches + 1 {
		must(t, os.WriteFile(fmt.Sprintf("%s/.iflow/policies/%d.toml", dir, i), nil, 0o600))
	}
	files := Read(dir)
	for _, name := range []string{".env", ".iflow/settings.json", ".iflow/sandbox.Dockerfile", ".iflow/policies/*.toml"} {
		if file := files[name]; file.Err == nil || file.Data != nil {
			t.Errorf("%s was read", name)
		}
	}
	if len(files) != 5 || string(files[".iflow/.env"].Data) != "fine" {
		t.Errorf("got %q", files.Names())
	}
}
