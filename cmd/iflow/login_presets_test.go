//go:build linux

package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// packed returns an archive of files, which are given as names and contents in turn.
func packed(t testing.TB, zipped bool, files ...string) string {
	var out bytes.Buffer
	asZip, compressed := zip.NewWriter(&out), gzip.NewWriter(&out)
	asTar := tar.NewWriter(compressed)
	for file := range slices.Chunk(files, 2) {
		var entry io.Writer = asTar
		var err error
		if zipped {
			entry, err = asZip.Create(file[0])
		} else {
			err = asTar.WriteHeader(&tar.Header{Name: file[0], Mode: 0o644, Size: int64(len(file[1]))})
		}
		must(t, err)
		_, _ = io.WriteString(entry, file[1]) // a buffer takes all
	}
	if zipped {
		must(t, asZip.Close())
	} else {
		must(t, errors.Join(asTar.Close(), compressed.Close()))
	}
	return out.String()
}

// registry has one package for each ecosystem. In its pages, HERE is its own address.
func registry(t testing.TB) http.Handler {
	crate := packed(t, false, "pad-1.0.0/Cargo.toml", "[package]\nname = 'pad'\nversion = '1.0.0'\n", "pad-1.0.0/src/lib.rs", "// private crate\n")
	const module, wheel = "/go/corp.example/pad/@v/", "/pypi/files/pad-1.0.0-py3-none-any.whl"
	pages := map[string]string{
		"/npm/@corp/pad": `{"name":"@corp/pad","dist-tags":{"latest":"1.0.0"},
			"versions":{"1.0.0":{"name":"@corp/pad","version":"1.0.0","dist":{"tarball":"HERE/files/@corp/pad/-/pad-1.0.0.tgz"}}}}`,
		"/files/@corp/pad/-/pad-1.0.0.tgz": packed(t, false, "package/package.json", `{"name":"@corp/pad","version":"1.0.0"}`, "package/index.js", "// private package\n"),

		"/pypi/simple/pad/": `<!DOCTYPE html><html><body><a href="` + wheel + `">pad-1.0.0-py3-none-any.whl</a></body></html>`,
		wheel: packed(t, true, "pad.py", "# private wheel\n", "pad-1.0.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pad\nVersion: 1.0.0\n",
			"pad-1.0.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "pad-1.0.0.dist-info/RECORD", ""),

		module + "v1.0.0.info": `{"Version":"v1.0.0"}`,
		module + "v1.0.0.mod":  "module corp.example/pad\n",
		module + "v1.0.0.zip":  packed(t, true, "corp.example/pad@v1.0.0/go.mod", "module corp.example/pad\n", "corp.example/pad@v1.0.0/pad.go", "// private module\n"),

		"/cargo/config.json":                `{"dl": "HERE/api/v1/crates", "api": "HERE", "auth-required": true}`,
		"/cargo/3/p/pad":                    fmt.Sprintf(`{"name":"pad","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"/api/v1/crates/pad/1.0.0/download": crate,

		"/maven/corp/pad/1/pad-1.pom": `<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>pad</artifactId><version>1</version>
			<packaging>pom</packaging><description>private parent</description></project>`,

		"/user":    `{"login": "private-account"}`,
		"/graphql": `{"data": {"viewer": {"login": "private-viewer"}}}`,
	}
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		page, found := pages[r.URL.Path]
		if !found {
			http.NotFound(out, r)
			return
		}
		if strings.HasPrefix(page, "{") {
			out.Header().Set("Content-Type", "application/json")
		}
		_, _ = io.WriteString(out, strings.ReplaceAll(page, "HERE", "https://"+r.Host))
	})
}

func TestPresetLoginsWithTheRealTools(t *testing.T) {
	t.Parallel()
	const netrc = "# mine\ndefault login nobody password nothing\nmachine HOST\n  login " + testUser + "\n  password " + testToken + "\n"
	for _, tool := range []struct {
		program, preset string
		// own are the user's files, and project the project's, each as a name and its content.
		own, project []string
		env          string
		script       string
	}{
		{program: "npm", preset: "@npm", env: "NPM_TOKEN=" + testToken,
			own:    []string{".npmrc", "@corp:registry=https://SERVER/npm/\n//SERVER/npm/:_authToken=${NPM_TOKEN}\n"},
			script: "npm install --prefix /tmp/p --no-audit --fetch-retries 0 @corp/pad && cat /tmp/p/node_modules/@corp/pad/index.js"},
		{program: "pip", preset: "@pypi",
			own:    []string{".config/pip/pip.conf", "[global]\nindex-url = https://" + testUser + ":" + testToken + "@SERVER/pypi/simple\n"},
			script: "pip install -q --retries 0 --no-input --no-compile --disable-pip-version-check --target /tmp/p pad; cat /tmp/p/pad.py"},
		{program: "uv", preset: "@pypi", env: "UV_DEFAULT_INDEX=https://SERVER/pypi/simple/", own: []string{".netrc", netrc},
			script: "UV_HTTP_RETRIES=0 uv pip install -q --python /usr/bin/python3 --target /tmp/p pad && cat /tmp/p/pad.py"},
		{program: "go", preset: "@go", own: []string{".netrc", netrc, ".config/go/env", "GOPROXY=https://SERVER/go\nGONOSUMDB=corp.example\n"},
			script: "go mod download corp.example/pad@v1.0.0 && cat $(go env GOMODCACHE)/corp.example/pad@v1.0.0/pad.go"},
		{program: "cargo", preset: "@crates",
			own:     []string{".cargo/config.toml", "[registries.my-corp]\nindex = 'sparse+https://SERVER/cargo/'\n", ".cargo/credentials.toml", "[registries.my-corp]\ntoken = '" + testToken + "'\n"},
			project: []string{"Cargo.toml", "[package]\nname = 'app'\n[dependencies]\npad = { version = '1', registry = 'my-corp' }\n", "src/lib.rs", ""},
			script:  "cargo fetch && cat ~/.cargo/registry/src/*/pad-1.0.0/src/lib.rs"},
		{program: "mvn", preset: "@maven", env: "REPOSITORY_PASSWORD=" + testToken,
			own: []string{".m2/settings.xml", `<settings><servers><server><id>corp</id><username>me</username><password>${env.REPOSITORY_PASSWORD}</password></server></servers>
				<profiles><profile><id>work</id><repositories><repository><id>corp</id><url>https://SERVER/maven</url></repository></repositories></profile></profiles>
				<activeProfiles><activeProfile>work</activeProfile></activeProfiles></settings>`},
			project: []string{"pom.xml", `<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
				<parent><groupId>corp</groupId><artifactId>pad</artifactId><version>1</version><relativePath/></parent></project>`},
			script: "mvn -B -q validate && cat ~/.m2/repository/corp/pad/1/pad-1.pom"},
		{program: "gh", preset: "@github", own: []string{".config/gh/config.yml", "version: \"1\"\n",
			".config/gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: " + testToken + "\n  users:\n    me:\n      oauth_token: " + testToken + "\n"},
			script: "gh api user"},
	} {
		for _, place := range []string{"named", "loopback"} {
			t.Run(tool.program+"/"+place, func(t *testing.T) {
				t.Parallel()
				needProgram(t, tool.program)
				w := newWorld(t, local)
				w.keepVersionManagers()
				server, address, host := w.locked(registry(t)), "packages.corp.example", "packages.corp.example"
				if place == "loopback" {
					address, host = strings.TrimPrefix(server.url, "https://"), "127.0.0.1"
				}
				fill := strings.NewReplacer("SERVER", address, "HOST", host).Replace
				for file := range slices.Chunk(tool.own, 2) {
					w.write(filepath.Join(w.home, file[0]), fill(file[1]))
				}
				for file := range slices.Chunk(tool.project, 2) {
					w.write(file[0], file[1])
				}
				if tool.env != "" {
					w.setenv(fill(tool.env))
				}

				if place == "named" { // the server is within reach, and the tool has no way in
					w.inside(tool.script, "--allow-host", tool.preset, "--allow-host", host).fails().never("private.(package|wheel|module|crate|parent|account)").
						check(!strings.Contains(server.requests(), testToken), "the server saw %s", server.requests())
				}
				w.keepsToken(w.inside(tool.script+ransack, "--login", tool.preset).prints(`private.(package|wheel|module|crate|parent|account)`).prints("ransacked").says("the login " + tool.preset + " signed: GET"))
			})
		}
	}
}

// keepVersionManagers lets the programs on PATH find their toolchains under another home folder.
func (w *world) keepVersionManagers() {
	home, _ := os.UserHomeDir()
	for name, dir := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		if value := os.Getenv(name); value != "" {
			w.setenv(name + "=" + value)
		} else if w.exists(filepath.Join(home, dir)) {
			w.setenv(name + "=" + filepath.Join(home, dir))
		}
	}
}

func TestPresetLoginsOnlyRead(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		needProgram(t, "gh")
		needProgram(t, "npm")
		server := w.locked(registry(t))
		w.setenv("GH_TOKEN=" + testToken)
		w.write(filepath.Join(w.home, ".npmrc"), "registry=https://npm.corp.example/npm/\n//npm.corp.example/npm/:_authToken="+testToken+"\n")
		w.write("package.json", `{"name": "@corp/pad", "version": "2.0.0"}`)

		r := w.inside(`gh api graphql -f query='query { viewer { login } }'
			gh api graphql -f query='query A { viewer { login } } mutation B { deleteRef(input: {}) { clientMutationId } }' -f operationName=B
			gh api -X DELETE repos/me/project
			npm publish --//npm.corp.example/npm/:_authToken=own-key`, "--login", "@github", "--login", "@npm").
			prints("private-viewer").says("it can read all that your token can").says("this is a GraphQL mutation").
			says("the login @github refused: .*DELETE https://api.github.com/repos/me/project").says("the login @npm refused: PUT")
		r.check(!matches("DELETE|PUT|own-key", server.requests()) && strings.Count(server.requests(), "POST") == 1, "the server saw %s", server.requests())
		w.inside("gh api user").fails().says("run iflow with --login @github")
	})
}
