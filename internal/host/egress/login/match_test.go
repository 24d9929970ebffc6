package login

import (
	"net/url"
	gopath "path"
	"strings"
	"testing"
)

func build(d Definition) (*Login, error) {
	return d.Build("corp", Sources{Getenv: func(string) string { return " " + token + "\n" }})
}

func TestWhichPathsAreAllowed(t *testing.T) {
	l, err := build(Definition{URL: "https://corp.example/v1/", Env: "T", Paths: []string{"/v1/repos/", "/v1/users/*/keys", "/v1/a[1]", "/v1/files/*.txt", "/v1/m;v=1"}})
	if err != nil {
		t.Fatal(err)
	}
	for written, want := range map[string]string{
		"/v1/repos": "/v1/repos", "/v1/repos/": "/v1/repos/", "/v1/repos/a/b": "/v1/repos/a/b", "/v1/a[1]": "/v1/a[1]", "/v1/users/me/keys/1": "/v1/users/me/keys/1",
		"//v1/./x/%2e%2E/repos//a/..": "/v1/repos/", "/../../v1/%72epos": "/v1/%72epos", "/v1/repos/@a%2Fb": "/v1/repos/@a%2Fb", "/v1/repos/a...b;c": "/v1/repos/a...b;c",
		"/v1/files/a.txt": "/v1/files/a.txt", "/v1/m;v=1": "/v1/m;v=1", "/v1/files/key;.txt": "", "/v1/files/key%3b.txt": "",

		"/v1": "", "/v1/repos2": "", "/v1/a1": "", "/V1/repos": "", "/v1/users/me": "", "/v1/users/a/b/keys": "", "/v1/users/a%2fb/keys": "", "/v1/users/a%2fkeys": "",
		"/v1%2frepos": "", "/v1/repos/%2e%2e/x": "", "/v1/repos/..%2fx": "", "/v1/repos/%252e%252e/x": "", `/v1/repos/..\x`: "", "/v1/repos/..%5cx": "",
		"/v1/repos/..;/x": "", "/v1/repos/..%20/x": "", "/v1/repos/%c0%ae%c0%ae/x": "", "/v1/repos/a%00": "", "/v1/repos/%": "", "*": "", "": "",
		"/v1/repos/" + strings.Repeat("a", maxPath): "",
	} {
		var got string
		if p, err := normalize(written); err == nil && l.Rules[0].allows("GET", p) {
			got = p.escaped
		}
		if got != want {
			t.Errorf("%.60s is sent as %q, want %q", written, got, want)
		}
	}
}

// However often a server decodes what it is sent, and wherever it sees a slash, the request stays in its place.
func FuzzPaths(f *testing.F) {
	for _, seed := range []string{"/v1/repos/a%2fb", "/v1/x/../repos/%2e", "/v1/repos/%25%32%65", "/v1/repos/a;b/..;/c"} {
		f.Add(seed)
	}
	l, _ := build(Definition{URL: "https://corp.example/v1", Env: "T", Paths: []string{"/v1/repos"}})
	f.Fuzz(func(t *testing.T, written string) {
		p, err := normalize(written)
		if err != nil || !l.Rules[0].allows("GET", p) {
			return
		}
		if again, err := normalize(p.escaped); err != nil || again != p {
			t.Errorf("%q is not normal: %v, %v", p.escaped, again, err)
		}
		read := p.escaped
		for range 3 {
			if read, err = url.PathUnescape(read); err != nil {
				return
			}
			if cleaned := gopath.Clean(strings.ReplaceAll(read, `\`, "/")); !strings.HasPrefix(cleaned+"/", "/v1/repos/") {
				t.Errorf("%q can be read as %q", written, cleaned)
			}
		}
	})
}

func TestDefinitions(t *testing.T) {
	const address = "https://corp.example/v1"
	for header, want := range map[string]string{
		"": "Authorization: Bearer " + token, "authorization": "Authorization: Bearer " + token,
		"X-Api-Key": "X-Api-Key: " + token, "Authorization: token {token}, v=2": "Authorization: token " + token + ", v=2",
	} {
		l, err := build(Definition{URL: address, Env: "T", Header: header})
		if err != nil {
			t.Fatal(err)
		}
		if s, _ := l.Rules[0].Credential.Get(t.Context()); s.header+": "+s.value != want || l.Redact("a "+token) != "a "+strings.Repeat("*", len(token)) {
			t.Errorf("%q gives %v", header, s)
		}
	}
	for want, d := range map[string]Definition{
		"not a web address":       {URL: "corp.example", Env: "T"},
		"without a password":      {URL: "https://me:" + token + "@corp.example", Env: "T"},
		"either env or command":   {URL: address, Env: "T", Command: "true"},
		"not the name of a":       {URL: address, Env: token},
		`"TRACE" is not a method`: {URL: address, Env: "T", Methods: []string{"get", "TRACE"}},
		"is empty":                {URL: address, Env: "T", Paths: []string{}},
		"as in /v1/projects":      {URL: address, Env: "T", Paths: []string{"/repos"}},
		"a line with {token}":     {URL: address, Env: "T", Header: "Authorization: Bearer " + token},
	} {
		if _, err := build(d); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
