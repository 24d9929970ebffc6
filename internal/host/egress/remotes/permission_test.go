package remotes

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"iflow/internal/shared/lazy"
)

const twoRemotes = "[remote \"origin\"]\nurl = example.com:a\n[remote \"upstream\"]\nurl = example.com:b\n"

func TestPermissions(t *testing.T) {
	remotes := listed(t, "", twoRemotes)
	all, err := parsePermissions([]string{"fix", "origin:agent/*", "refs/heads/deep/**"}, []string{"origin:scratch"}, remotes)
	if err != nil {
		t.Fatal(err)
	}
	origin, upstream := all.at(endpointsOf(remotes)[0]), all.at(endpointsOf(remotes)[1])
	for _, c := range []struct {
		at      permissions
		ref, to string
		allowed bool
	}{
		{origin, "refs/heads/fix", "1", true}, {upstream, "refs/heads/fix", "1", true},
		{origin, "refs/heads/fixed", "1", false}, {origin, "refs/tags/fix", "1", false}, {origin, "refs/for/fix", "1", false},
		{origin, "refs/heads/agent/a", "1", true}, {upstream, "refs/heads/agent/a", "1", false}, {origin, "refs/heads/agent/a/b", "1", false},
		{origin, "refs/heads/deep/a/b", "1", true}, {origin, "refs/heads/deep/../main", "1", false}, {origin, "refs/heads/agent/a:main", "1", false},
		{origin, "refs/heads/scratch", "1", true}, {origin, "refs/heads/scratch", "", true}, {origin, "refs/heads/fix", "", false},
	} {
		if err := c.at.judge(update{ref: c.ref, from: "2", to: c.to}); (err == nil) != c.allowed {
			t.Errorf("%v: %s to %q: %v", c.at, c.ref, c.to, err)
		}
	}
	for _, value := range []string{"", "a b", "+main", "-f", "refs/tags/v1", "elsewhere:fix", "origin:", "{a,b}", "a[bc]", "HEAD"} {
		if _, err := parsePermissions([]string{value}, nil, remotes); err == nil {
			t.Errorf("%q is taken for a branch", value)
		}
	}
}

func FuzzPush(f *testing.F) {
	one, none := strings.Repeat("1", 40), sha1Format.none()
	for _, packets := range [][]string{
		nil,
		{"shallow " + one, "shallow " + one, none + " " + one + " refs/heads/agent/a\x00report-status side-band-64k", one + " " + none + " refs/heads/main\n"},
		{one + " " + one + " refs/heads/agent/a", one + " " + one + " refs/heads/agent/a"},
		{"push-cert\x00report-status"},
		{"--all " + one + " refs/heads/agent/a"},
	} {
		var body bytes.Buffer
		writeSection(&body, packets...)
		f.Add(append(body.Bytes(), "PACK"...))
	}
	allowed := permissions{{branches: "agent/*"}}
	f.Fuzz(func(t *testing.T, body []byte) {
		r := bytes.NewReader(body)
		request, err := readPush(r, sha1Format)
		if err != nil {
			return
		}
		if pack, _ := io.ReadAll(r); !bytes.HasSuffix(body[:len(body)-len(pack)], []byte("0000")) {
			t.Fatalf("the pack is taken to begin at %q", pack)
		}
		var refs []string
		for _, u := range request.updates {
			if !lazy.Regexp(`^([0-9a-f]{40})? ([0-9a-f]{40})?$`)().MatchString(u.from+" "+u.to) || slices.Contains(refs, u.ref) {
				t.Fatalf("%q is taken for an update", u)
			}
			if refs = append(refs, u.ref); allowed.judge(u) == nil && (u.to == "" || !lazy.Regexp(`^refs/heads/agent/[^/:*^~\s]+$`)().MatchString(u.ref)) {
				t.Fatalf("%q is allowed", u)
			}
		}
	})
}
