//go:build unix

package gitdir

import (
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestScrub(t *testing.T) {
	dir := scratch.Dir(t, `set -- git config -f config
		"$@" remote.a.url https://me:hidden@example.invalid/a.git
		"$@" remote.b.url git@example.invalid:b.git
		"$@" remote.c.url ssh://git@example.invalid/c.git
		"$@" url.https://hidden@example.invalid/.insteadOf x:
		"$@" http.https://example.invalid/.extraheader 'AUTHORIZATION: basic hidden'
		"$@" credential.helper '!echo password=hidden'
		"$@" github.token hidden
		git config -f clean user.name Test`)
	scrubbed, changed, err := Scrub(filepath.Join(dir, "config"))
	if err != nil || !changed || strings.Contains(string(scrubbed), "hidden") {
		t.Fatalf("got %t, %v:\n%s", changed, err, scrubbed)
	}
	want := "remote.a.url=https://example.invalid/a.git\nremote.b.url=git@example.invalid:b.git\nremote.c.url=ssh://git@example.invalid/c.git\nurl.https://example.invalid/.insteadof=x:"
	if got := scratch.Run(t, dir, "git config -f - --list <<'END'\n"+string(scrubbed)+"END"); got != want {
		t.Errorf("git reads:\n%s", got)
	}
	if _, changed, _ := Scrub(filepath.Join(dir, "clean")); changed {
		t.Error("a file with no credentials was changed")
	}
}

func TestHarmlessAddresses(t *testing.T) {
	for address, want := range map[string]bool{
		"https://example.invalid/x.git": true, "https://example.invalid:8443/x": true, "git@example.invalid:x.git": true, "../x": true, "/srv/x": true, "origin": true, ".": true,
		"ext::sh -c x": false, "helper://x": false, "-oProxyCommand=x:y": false, "ssh://-oProxyCommand=x/y": false, "x\n[core]": false,
	} {
		if got := (Entry{"remote", "origin", "URL", address}).Harmless(); got != want {
			t.Errorf("%q: got %t", address, got)
		}
	}
}
