package egress

import (
	"encoding/pem"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/internal/shared/link"
)

// flatten returns all that a guest is handed, as text.
func flatten(setup link.Setup) string {
	parts := slices.Clone(setup.Env)
	for _, file := range setup.Files {
		parts = append(parts, file.Name+" "+strings.Join(file.Variables, " "), string(file.Content))
	}
	return strings.Join(parts, "\n") + "\n"
}

func TestPresetsFollowTheUsersMirrors(t *testing.T) {
	for _, test := range []struct {
		preset, variable, file, content string
		handed                          []string
	}{
		{"@npm", "npm_config_registry=https://me:secret@mirror.test/npm/?key=secret", "", "", []string{"registry=https://mirror.test/npm/\n"}},
		{"@npm", "", "home/.npmrc", "; mine\n//mirror.test/:_authToken=secret\n@corp:registry = https://mirror.test/npm/\nfund\n",
			[]string{"NPM_CONFIG_GLOBALCONFIG\n@corp:registry=https://mirror.test/npm/\n"}},
		{"@go", "GOPROXY=https://me:secret@mirror.test/go|file:///x,other.test,direct", "", "", []string{"GOPROXY=https://mirror.test/go|https://other.test,direct\n"}},
		{"@go", "", "home/.config/go/env", "GOSUMDB=sum.test+abc= https://me:secret@mirror.test\nGOPRIVATE=*.corp\nGOAUTH=secret\n",
			[]string{"GOSUMDB=sum.test+abc= https://mirror.test\n", "GOPRIVATE=*.corp\n"}},
		{"@pypi", "", "etc/pip.conf", "[global]\nindex-url = https://me:secret@mirror.test/simple\nextra-index-url =\n  https://b.test/\n  https://c.test/\n",
			[]string{"PIP_INDEX_URL=https://mirror.test/simple\n", "UV_DEFAULT_INDEX=https://mirror.test/simple\n", "PIP_EXTRA_INDEX_URL=https://b.test/ https://c.test/\n"}},
		{"@crates", "", "home/.cargo/config.toml", "[source.crates-io]\nreplace-with='corp'\n[registries.corp]\nindex='sparse+https://mirror.test/i/'\ntoken='secret'\n",
			[]string{".cargo/config.toml", "registry = 'sparse+https://mirror.test/i/'"}},
		{"@maven", "", "home/.m2/settings.xml", `<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><servers><server><password>secret</password></server></servers><mirrors>
			<mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://mirror.test/m2</url></mirror>
			<mirror><url>http://secret.test/</url><blocked>true</blocked></mirror></mirrors></settings>`,
			[]string{".m2/settings.xml", "<url>https://mirror.test/m2</url>", "<mirrorOf>*</mirrorOf>"}},
		{"@apt", "", "etc/apt/sources.list", "# deb http://secret.test/ x\ndeb [arch=amd64] https://mirror.test/debian stable main\n", nil},
		{"@registries", "", "etc/apt/sources.list.d/a.sources", "Types: deb\nURIs: https://mirror.test/debian\n", nil},
	} {
		t.Run(test.preset, func(t *testing.T) {
			w := &world{root: t.TempDir(), names: map[string]string{"mirror.test": "10.0.0.1"}}
			config := Config{Allow: given(test.preset), Home: filepath.Join(w.root, "home"), Env: []string{test.variable}}
			if test.file != "" {
				write(filepath.Join(w.root, test.file), test.content)
			}
			g := w.gate(t, config)
			if try(g, "mirror.test:443") != "ok" || try(g, "mirror.test:22") == "ok" || !strings.HasPrefix(try(g, "secret.test:80"), "--") {
				t.Errorf("want the mirror's own port and no more, got %v", g.Explain())
			}
			handed := flatten(g.Prepare(link.Setup{}, "/home", 0))
			if strings.Contains(handed, "secret") || slices.ContainsFunc(test.handed, func(want string) bool { return !strings.Contains(handed, want) }) {
				t.Errorf("the guest is handed:\n%s", handed)
			}

			if config.Writable = []string{w.root}; test.file != "" && try(w.gate(t, config), "mirror.test:443") == "ok" {
				t.Error("it obeyed a file that the sandbox can write")
			}
		})
	}
}

func TestTheUsersOwnVariablesPrevail(t *testing.T) {
	g := new(world).gate(t, Config{Allow: given("@go"), Env: []string{"GOPROXY=direct"}})
	if env := g.Prepare(link.Setup{Env: []string{"GOPROXY=off"}}, "/home", 0).Env; !slices.Equal(env, []string{"GOPROXY=direct", "GOPROXY=off"}) {
		t.Errorf("got %q", env)
	}
}

func TestAuthorities(t *testing.T) {
	block := func(kind, content string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
	}
	system, corporate := block("CERTIFICATE", "system"), block("CERTIFICATE", "corporate")
	file := write(filepath.Join(t.TempDir(), "ca.pem"), "a comment\n"+block("PRIVATE KEY", "key")+corporate+corporate)
	for _, test := range []struct {
		name, variable    string
		system, additions bool
		want              string
		replaces          bool
	}{
		{"a stock system", "", true, false, "", false},
		{"local additions", "", true, true, system, true},
		{"SSL_CERT_FILE", "SSL_CERT_FILE=" + file, true, false, system + corporate, true},
		{"SSL_CERT_DIR", "SSL_CERT_DIR=" + filepath.Dir(file), true, false, system + corporate, true},
		{"REQUESTS_CA_BUNDLE", "REQUESTS_CA_BUNDLE=" + file, true, false, system + corporate, true},
		{"CURL_CA_BUNDLE", "CURL_CA_BUNDLE=" + file, false, false, corporate, true},
		{"extras and no system bundle", "NODE_EXTRA_CA_CERTS=" + file, false, false, corporate, false},
	} {
		h := host{env: []string{test.variable}, root: t.TempDir()}
		if test.system {
			write(h.inRoot(systemBundles[0]), system)
		}
		if test.additions {
			write(h.inRoot(localAnchors[0]+"/corp.crt"), "")
		}
		var got link.File
		if files := h.authorities().files; files != nil {
			got = files[0]
		}
		if string(got.Content) != test.want || slices.Contains(got.Variables, "SSL_CERT_FILE") != test.replaces {
			t.Errorf("%s: got %q in %q", test.name, got.Content, got.Variables)
		}
	}
}
