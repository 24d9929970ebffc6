package remotes

import (
	"slices"
	"strings"
	"testing"

	"iflow/internal/shared/words"
)

var addressCases = []struct {
	raw string
	// ssh is the end of ssh's arguments, and served is empty if the address is not followed.
	ssh, served string
}{
	{"https://example.com/a/b.git", "", "https://example.com/a/b.git"},
	{"https://me:secret@example.com:8443/a%20b/", "", "https://example.com:8443/a%20b"},
	{"http://[fd00::5]/b", "", "http://[fd00::5]/b"},
	{"git@example.com:a/b.git", "-l git example.com git-upload-pack 'a/b.git'", "https://example.com/a/b.git"},
	{"ssh://git@example.com:2222/a/b", "-p 2222 -l git example.com git-upload-pack '/a/b'", "https://example.com/a/b"},
	{"git+ssh://example.com/~me/b", "example.com git-upload-pack '~me/b'", "https://example.com/~me/b"},
	{"my_alias:/srv/a b", "my_alias git-upload-pack '/srv/a b'", "https://ssh.iflow.invalid/"},
	{"ssh://[::1]:22/a%20b", "-p 22 ::1 git-upload-pack '/a b'", "https://ssh.iflow.invalid/"},
	{"127.0.0.1:b", "127.0.0.1 git-upload-pack 'b'", "https://ssh.iflow.invalid/"},
	{raw: ""}, {raw: "no_push"}, {raw: "/srv/b"}, {raw: "../b"}, {raw: "./a:b"}, {raw: "file:///srv/b"}, {raw: "git://example.com/b"},
	{raw: "ext::sh -c id"}, {raw: "https::https://example.com/b"}, {raw: "fd::3"},
	{raw: "-oProxyCommand=id:b"}, {raw: "ssh://-oProxyCommand=id/b"}, {raw: "ssh://-o@example.com/b"}, {raw: "ssh://%2do/b"},
	{raw: "example.com:-b"}, {raw: "example.com:a'b"}, {raw: "ssh://example.com/a%27b"}, {raw: "example.com:a@[b]:c"}, {raw: "example.com:a\nb"},
	{raw: "https://example.com/a/../b"}, {raw: "https://example.com/a%2fb"}, {raw: "https://example.com/b?x"}, {raw: "https://a@b@example.com/b"},
	{raw: "https://example.com/b%0ahost=other"}, {raw: "https:///b"},
}

func TestAddresses(t *testing.T) {
	for _, c := range addressCases {
		to, err := parseAddress(c.raw)
		if (err == nil) != (c.served != "") {
			t.Errorf("%q: %v", c.raw, err)
		}
		if err != nil {
			continue
		}
		if served := endpointsOf([]configured{{address: to}})[0].served.String(); !strings.HasPrefix(served, c.served) {
			t.Errorf("%q is served at %s, want %s", c.raw, served, c.served)
		}
		if to.ssh != nil && strings.Join(to.ssh.uploadArgs()[2:], " ") != c.ssh {
			t.Errorf("%q: ssh gets %q, want %q", c.raw, to.ssh.uploadArgs(), c.ssh)
		}
	}
}

func FuzzAddress(f *testing.F) {
	for _, c := range addressCases {
		f.Add(c.raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		to, err := parseAddress(raw)
		if err != nil {
			return
		}
		if !printable(raw) || raw[0] == '-' {
			t.Fatalf("%q would be given to git", raw)
		}
		if again, err := parseAddress(to.String()); err != nil || again.String() != to.String() || again.web != nil && again.web.User != nil {
			t.Fatalf("%q is shown as %q: %v", raw, to, err)
		}
		if to.ssh == nil {
			return
		}
		args := to.ssh.uploadArgs()
		command, err := words.Split(args[len(args)-1], nil)
		if err != nil || !slices.Equal(command, []string{uploadPack, to.ssh.path}) {
			t.Fatalf("%q: the server would run %q: %v", raw, command, err)
		}
		if slices.ContainsFunc([]string{to.ssh.user, to.ssh.host, to.ssh.path}, func(part string) bool { return strings.HasPrefix(part, "-") }) {
			t.Fatalf("%q has an option in it", raw)
		}
	})
}
