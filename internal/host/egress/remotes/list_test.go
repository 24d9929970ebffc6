package remotes

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/internal/host/userenv/usergit"
	"iflow/internal/host/workspace/gitdir"
)

func parseConfig(t *testing.T, text string) gitdir.Config {
	t.Helper()
	config, err := gitdir.ParseConfig("config", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func listed(t *testing.T, user, repository string) []configured {
	t.Helper()
	remotes, _ := list(usergit.Scopes{User: parseConfig(t, user), Repository: parseConfig(t, repository)})
	return remotes
}

func TestListRewritesAsGitDoes(t *testing.T) {
	remotes := listed(t, `
[url "https://example.com/"]
	insteadOf = ex:
[url "https://bot:users-own@example.com/team/"]
	insteadOf = ex:team/
[url "git@example.com:"]
	pushInsteadOf = ex:`, `
[remote "origin"]
	url = ex:me/b
[remote "team"]
	url = ex:team/b
	pushurl = no_push
[remote "copied"]
	url = https://me:projects-own@example.com/c
	pushurl = https://work@example.com/d
[remote "disk"]
	url = /srv/b`)
	var got []string
	for _, r := range remotes {
		got = append(got, fmt.Sprintf("%s, as %s", r.remote, r.address.raw))
	}
	want := []string{
		`"origin" fetches from https://example.com/me/b, as https://example.com/me/b`,
		`"origin" pushes to git@example.com:me/b, as git@example.com:me/b`,
		`"team" fetches from https://example.com/team/b, as https://bot:users-own@example.com/team/b`,
		`"copied" fetches from https://example.com/c, as https://example.com/c`,
		`"copied" pushes to https://example.com/d, as https://work@example.com/d`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if endpoints := endpointsOf(remotes); endpoints[0].served.String() == endpoints[1].served.String() {
		t.Errorf("two repositories are served at %s", endpoints[0].served)
	}
}

func TestAChangedRemoteNeedsConsent(t *testing.T) {
	file := filepath.Join(t.TempDir(), "remotes.json")
	const fetchOnly = "[remote \"origin\"]\nurl = example.com:a\npushurl = no_push\n"
	const pushable = "[remote \"origin\"]\nurl = example.com:a\n"
	const added = pushable + "[remote \"more\"]\nurl = example.com:b\n"
	for i, step := range []struct {
		repository string
		answer     bool
		asked      string
	}{
		{repository: fetchOnly},
		{repository: fetchOnly},
		{pushable, false, `"origin" pushes to example.com:a`},
		{pushable, true, `"origin" pushes to example.com:a`},
		{added, true, `"more" fetches from example.com:b "more" pushes to example.com:b`},
		{repository: added},
		{repository: pushable},
		{added, false, `"more" fetches from example.com:b "more" pushes to example.com:b`},
	} {
		var asked string
		consent := Consent{Ask: func(changed []string) bool {
			asked = strings.Join(changed, " ")
			return step.answer
		}}
		if err := consent.record(file, listed(t, "", step.repository)); asked != step.asked || (err == nil) != (step.asked == "" || step.answer) {
			t.Errorf("step %d asked about %q, want %q; error: %v", i, asked, step.asked, err)
		}
	}
}
