package egress

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/link"
)

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// sent returns the headers and the body that a server gets for "METHOD URL", or nothing if that is refused.
func sent(l *login.Login, request, body string) (got string) {
	method, address, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, address, strings.NewReader(body))
	var claims []login.Claim
	for i, rule := range l.Rules {
		if rule.URL.Host == r.URL.Host {
			claims = append(claims, login.Claim{Login: l, Rule: &l.Rules[i]})
		}
	}
	proxy := login.Proxy{Record: func(login.Use) {}, Transport: roundTrip(func(r *http.Request) (*http.Response, error) {
		if got = r.Header.Get("Authorization") + r.Header.Get("Private-Token"); r.Body != nil {
			got += string(must(io.ReadAll(r.Body)))
		}
		if user, password, ok := r.BasicAuth(); ok {
			got = user + ":" + password
		}
		return httptest.NewRecorder().Result(), nil
	})}
	if claims != nil {
		proxy.Serve(httptest.NewRecorder(), r, claims, nil)
	}
	return got
}

func TestPresetsFindTheUsersCredentials(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	expired := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1700000000}`)) + ".c2ln"
	const netrc = "default login any password fallback\nmachine a.test login me password \"secret#1\" # mine\r\nmachine git.corp.test\n login password\n password secret\n"
	for _, test := range []struct {
		preset, variable, file, content string
		// requests has what each is sent with.
		requests map[string]string
		problem  string
	}{
		{preset: "@npm", variable: "T=secret", file: ".npmrc", content: "//a.test/npm/:_authToken=${T}\n//b.test:8443/:_auth=\"" + encode("me:secret") + "\"\n" +
			"registry=http://c.test/\n//c.test/:username=me\n//c.test/:_password=" + encode("secret") + "\n//d.test/:_authToken=${UNSET}\n",
			requests: map[string]string{"GET https://a.test/npm/@x%2fy": "Bearer secret", "GET https://a.test/p/1/x/-/x-1.tgz": "Bearer secret", "GET https://a.test/api/user": "",
				"POST https://a.test/npm/-/npm/v1/security/advisories/bulk": "Bearer secret", "POST https://a.test/npm/-/npm/v1/tokens": "", "PUT https://a.test/npm/x": "",
				"GET http://a.test/npm/x": "", "GET https://b.test:8443/x": "me:secret", "GET http://c.test/x": "me:secret", "GET https://d.test/x": ""}},
		{preset: "@npm", file: ".npmrc", content: "//a.test/:_authToken=${NPM_TOKEN}\n", problem: "NPM_TOKEN, which is not set"},
		{preset: "@npm", file: ".npmrc", content: "//a.test/:_auth=" + encode("me:stale") + "\n//a.test/:_authToken=secret\n",
			requests: map[string]string{"GET https://a.test/x": "Bearer secret"}},
		{preset: "@npm", file: ".npmrc", content: "fund=false\n  //a.test/:_authToken=secret\r//b.test/:_authToken=secret\n",
			requests: map[string]string{"GET https://a.test/x": "Bearer secret", "GET https://b.test/x": "Bearer secret"}},
		{preset: "@npm", file: ".npmrc", content: "//a.test/:_authToken=secret\n//old.test/:_authToken=" + expired,
			requests: map[string]string{"GET https://a.test/x": "Bearer secret", "GET https://old.test/x": ""}},
		{preset: "@npm", file: ".npmrc", content: "//old.test/:_authToken=" + expired, problem: "for old.test: it expired"},
		{preset: "@npm", file: ".npmrc", content: "registry=https://a.test/\n", problem: "run npm login"},
		{preset: "@pypi", variable: "PIP_EXTRA_INDEX_URL=https://a.test/py/simple/ https://you:secret%21@b.test/simple https://c.test/simple", file: ".netrc", content: netrc,
			requests: map[string]string{"GET https://a.test/py/packages/x.tar.gz": "me:secret#1", "GET https://a.test/other/x.whl": "me:secret#1", "GET https://a.test/other/x": "",
				"GET https://a.test/api/key;.whl": "", "POST https://a.test/py/": "", "GET https://b.test/simple/x/": "you:secret!", "GET https://c.test/simple/x/": ""}},
		{preset: "@pypi", variable: "PIP_INDEX_URL=https://a.test/simple\nPIP_EXTRA_INDEX_URL=https://b.test/simple", file: ".netrc",
			content:  `machine a.test login me password "a \"secret\" machine" machine b.test login me password secret"`,
			requests: map[string]string{"GET https://a.test/simple/x/": `me:a "secret" machine`, "GET https://b.test/simple/x/": `me:secret"`}},
		{preset: "@go", variable: "GOPRIVATE=*.corp.test,a.test/team/*,*", file: ".netrc", content: netrc,
			requests: map[string]string{"GET https://git.corp.test/x?go-get=1": "password:secret", "POST https://a.test/team/x.git/git-upload-pack": "me:secret#1",
				"POST https://a.test/team/x.git/git-receive-pack": "", "GET https://a.test/others/x.git/info/refs": ""}},
		{preset: "@crates", variable: "CARGO_REGISTRIES_MY_CORP_TOKEN=Bearer secret", file: ".cargo/config.toml", content: "[registries]\nmy-corp = {index = 'sparse+https://a.test/i/'}\n",
			requests: map[string]string{"GET https://a.test/i/config.json": "Bearer secret", "GET https://a.test/dl/x/1/download": "Bearer secret", "PUT https://a.test/api/v1/crates/new": ""}},
		{preset: "@maven", file: ".m2/settings.xml", content: `<?xml version="1.0" encoding="ISO-8859-1"?><settings><servers>
			<server><id>a</id><username>me</username><password>secret</password></server>
			<server><id>b</id><configuration><httpHeaders><property><name>Private-Token</name><value>secret</value></property></httpHeaders></configuration></server></servers>
			<mirrors><mirror><id>a</id><url>https://a.test/m2</url></mirror></mirrors>
			<profiles><profile><properties><key>secret</key></properties><repositories><repository><id>b</id><url>https://me:secret@b.test/m2</url></repository></repositories></profile></profiles></settings>`,
			requests: map[string]string{"HEAD https://a.test/m2/x.pom": "me:secret", "PUT https://a.test/m2/x.pom": "", "GET https://b.test/m2/x.pom": "secret"}},
		{preset: "@maven", file: ".m2/settings.xml", problem: `"a" is encrypted`,
			content: `<settings><servers><server><id>a</id><password>{abc=}</password></server></servers><mirrors><mirror><id>a</id><url>https://a.test</url></mirror></mirrors></settings>`},
		{preset: "@github", variable: "GITHUB_TOKEN=secret",
			requests: map[string]string{"GET https://api.github.com/user": "Bearer secret", "POST https://api.github.com/gists": "", "GET https://api.github.com/graphql?query=mutation": ""}},
		{preset: "@github", variable: "GH_HOST=git.corp.test\nGH_ENTERPRISE_TOKEN=secret\nGH_TOKEN=another",
			requests: map[string]string{"GET https://git.corp.test/api/v3/user": "Bearer secret", "GET https://git.corp.test/settings": "", "GET https://api.github.com/user": ""}},
	} {
		t.Run(test.preset, func(t *testing.T) {
			w := &world{root: t.TempDir()}
			config := Config{Home: filepath.Join(w.root, "home"), Env: strings.Split(test.variable, "\n")}
			if test.file != "" {
				write(filepath.Join(config.Home, test.file), test.content)
			}
			g := w.gate(t, config)
			l, err := g.PresetLogin(test.preset)
			if err != nil || test.problem != "" {
				if err == nil || test.problem == "" || !strings.Contains(err.Error(), test.problem) {
					t.Errorf("want %q, got %v", test.problem, err)
				}
				return
			}
			if err := l.Check(t.Context()); err != nil {
				t.Error(err)
			}
			for request, want := range test.requests {
				if got := sent(l, request, ""); got != want {
					t.Errorf("%s is sent with %q, want %q", request, got, want)
				}
			}
			must(0, g.AddLogin(t.Context(), l))
			if handed := flatten(g.Prepare(link.Setup{}, "/home", 0)) + strings.Join(l.Reach(), "\n"); strings.Contains(handed, "secret") || strings.Contains(handed, "PRIVATE KEY") {
				t.Errorf("the sandbox is handed:\n%s", handed)
			}
		})
	}
}

func TestGraphQLOnlyReads(t *testing.T) {
	l := must(githubLogin(host{env: []string{"GH_TOKEN=t"}}))
	for body, want := range map[string]string{
		`{"query": "{ mutation }", "variables": {"a": 1}}`:                                   `{"query":"{ mutation }","variables":{"a":1}}`,
		`{"query": "# mutation\nquery A { a(b: \"mutation\") ...F } fragment F on Q { c }"}`: `{"query":"# mutation\nquery A { a(b: \"mutation\") ...F } fragment F on Q { c }"}`,
		`{"query": "mutation { a }", "QUERY": "{ a }"}`:                                      `{"query":"{ a }"}`,
		`{"query": "{ a }"} {"query": "mutation { a }"}`:                                     `{"query":"{ a }"}`,

		`{"query": "\u006dutation { a }"}`: "", `{"query": "query A { a } ,mutation B { b }", "operationName": "A"}`: "", `{"query": "subscription { a }"}`: "",
		`[{"query": "mutation { a }"}]`: "", `query=mutation`: "", `{"query": "` + strings.Repeat("{a", 100_000) + `"}`: "",
	} {
		if got := strings.TrimPrefix(sent(l, "POST https://api.github.com/graphql", body), "Bearer t"); got != want {
			t.Errorf("%.80s is sent as %q, want %q", body, got, want)
		}
	}
}

func FuzzGraphQL(f *testing.F) {
	f.Add(`{"query": "query A($b: Int) { a(b: \"\"\"x\"\"\") }", "variables": {"b": 1}}`)
	f.Add(`{"query": "{ a }", "Query": "mutation { a }"}`)
	f.Fuzz(func(t *testing.T, body string) {
		passed, err := readingQuery(strings.NewReader(body))
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		var query string
		must(0, errors.Join(json.Unmarshal(passed, &fields), json.Unmarshal(fields["query"], &query)))
		for _, operation := range must(parser.ParseQuery(&ast.Source{Input: query})).Operations {
			if operation.Operation != ast.Query {
				t.Errorf("%q is sent as %s", body, passed)
			}
		}
	})
}

// Whatever the user's files hold, a preset gives a login or an error.
func FuzzAccounts(f *testing.F) {
	f.Add("machine a.test login me password secret\n//a.test/:_authToken=${A?}\nregistry=https://me@a.test")
	f.Add("[registries.a]\nindex='sparse+https://a.test'\ntoken='t'")
	f.Add("<settings><servers><server><id>a</id><password>p</password></server></servers><mirrors><mirror><id>a</id><url>https://a.test</url></mirror></mirrors></settings>")
	h := host{home: f.TempDir(), root: f.TempDir(), env: []string{"GOPRIVATE=*.test/a"}}
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{".netrc", ".npmrc", ".cargo/config.toml", ".m2/settings.xml", ".pip/pip.conf"} {
			write(h.inHome(name), content)
		}
		for _, preset := range registryLogins {
			if l, err := preset.build(h); (err == nil) != (l != nil && len(l.Rules) > 0) {
				t.Errorf("%s gives %v and %v", preset.name, l, err)
			}
		}
	})
}
