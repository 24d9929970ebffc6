//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// corp defines a login for a server that answers with what it was asked.
func (w *world) corp(definition string) *locked {
	server := w.locked(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(out, r, to, http.StatusFound)
		}
		fmt.Fprintf(out, "served %s %s to %q\n", r.Method, r.URL.EscapedPath(), r.Header.Get("Authorization"))
	}))
	w.write(filepath.Join(w.home, ".iflow/settings.json"), `{"logins": {"corp": {`+strings.ReplaceAll(definition, "URL", server.url)+`}}}`)
	return server
}

func TestALoginSignsAndStaysOutside(t *testing.T) {
	each(t, everyKind, func(_ *testing.T, w *world) {
		server := w.corp(`"url": "https://api.corp.example", "env": "CORP_TOKEN", "methods": ["GET"]`)
		w.setenv("CORP_TOKEN=" + testToken)
		script := w.lend("curl") + `curl -sS -H "Authorization: Bearer $CORP_TOKEN" https://api.corp.example/v1/me?page=2; curl -sS -d x https://api.corp.example/v1/me` + ransack
		model := w.model(scripted.Shell(script), scripted.Say("{{result}}"))

		r := w.run("--yolo", "--login", "corp", "--env", "CORP_TOKEN", "-p", "go").exits(0).
			prints(`served GET /v1/me to "Bearer \*+"`).prints("the login corp refuses POST .* it allows only GET https://api.corp.example/").prints("ransacked").
			says("CORP_TOKEN holds the credential of a login").
			says(`the login corp signed: GET https://api.corp.example/v1/me \(1\)`).says(`the login corp refused: POST https://api.corp.example/v1/me \(1\)`)
		w.keepsToken(r)
		r.check(server.requests() == "GET api.corp.example/v1/me?page=2 Bearer "+testToken, "the server saw %s", server.requests())
		for _, request := range model.Requests() {
			r.check(!strings.Contains(string(request.Body), testToken), "the model has the token")
		}

		// Without the login, the search finds a token that is passed in.
		w.inside(script, "--env", "CORP_TOKEN").prints(testToken).never("served").says("run iflow with --login corp")
	})
}

func TestALoginsVariableInAFileStaysOutside(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.corp(`"url": "https://api.corp.example", "env": "CORP_TOKEN"`)
		w.write(filepath.Join(w.home, ".iflow/.env"), "CORP_TOKEN="+testToken+"\nCORP_TOKEN_NAME=harmless\n")
		w.inside("env").exits(0).prints("CORP_TOKEN_NAME=harmless").never(testToken).says("CORP_TOKEN holds the credential of a login")
	})
}

func TestTheLimitsOfALogin(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		server := w.corp(`"url": "https://api.corp.example/v1", "command": "echo $SECRET", "paths": ["/v1/repos"]`)
		w.setenv("SECRET=" + testToken)
		const api, signed = " https://api.corp.example", ` to "Bearer \*+"`
		cases := []struct{ curl, want string }{
			{api + "/v1/repos/a", "served GET /v1/repos/a" + signed},
			{api + "/v1/users", "refuses GET .*/v1/users: it allows only GET or HEAD https://api.corp.example/v1/repos/"},
			{api + "/v1/repositories", "refuses"},
			{"-X DELETE" + api + "/v1/repos/a", "refuses DELETE"},
			{api + "/v1/users/../repos/b", "served GET /v1/repos/b" + signed},
			{api + "/v1/repos/../users", "refuses GET .*/v1/users:"},
			{api + "/v1/repos/a%2fb", "served GET /v1/repos/a%2fb" + signed},
			{api + "/v1/repos/..%2fusers", "refuses .* servers differ"},
			{api + "/v1/repos%2fa", "refuses"},
			{"-H 'Authorization: Bearer own-key'" + api + "/v1/repos/c", "served GET /v1/repos/c" + signed},
			{api + "/v1/repos/c?access_token=own-key", "refuses .* the parameter access_token"},
			{api + "/v1/repos/d?q=iflow-login-placeholder", "refuses .* placeholder"},
			{"-H 'Host: other.example'" + api + "/v1/repos/e", "served GET /v1/repos/e" + signed},
			{api + "/public/page", "refuses"},
			{"https://api.corp.example:8443/v1/repos/a", "403"},
			{"http://api.corp.example:443/v1/repos/a", "refuses GET http://"},
			{"https://other.example/public/a", `served GET /public/a to ""`},
			{"-L" + api + "/v1/repos/f?to=/v1/repos/g", "served GET /v1/repos/g" + signed},
			{"--location-trusted" + api + "/v1/repos/f?to=https://other.example/public/b", `served GET /public/b to ""`},
			{"-L" + api + "/v1/repos/f?to=/v1/users", "refuses GET .*/v1/users:"},
		}
		var script strings.Builder
		for i, c := range cases {
			fmt.Fprintf(&script, "echo %d: $(curl -sS --path-as-is %s 2>&1 | tr -d '*' | sed 's/Bearer /Bearer x/')\n", i, c.curl)
		}
		needProgram(t, "curl")
		r := w.inside(script.String(), "--login", "corp", "--allow-host", "other.example").exits(0)
		for i, c := range cases {
			r.prints(fmt.Sprintf("^%d: .*%s", i, strings.ReplaceAll(c.want, `\*+`, "x")))
		}
		for line := range strings.Lines(server.requests()) {
			own := strings.HasPrefix(line, "GET api.corp.example/v1/repos/")
			r.check(strings.Contains(line, testToken) == own && !matches("own-key|placeholder", line), "the server saw %s", line)
		}

		// What lies outside the login's URL is for --allow-host to decide, and is never signed.
		w.inside("curl -sS"+api+"/public/page"+api+"/v1/users", "--login", "corp", "--allow-host", "api.corp.example").
			prints(`served GET /public/page to ""`).prints("refuses GET .*/v1/users")
	})
}

func TestALoginOnTheLoopback(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		server := w.corp(`"url": "URL", "env": "CORP_TOKEN", "header": "Authorization: {token}"`)
		w.setenv("CORP_TOKEN=" + testToken)
		w.model(scripted.Shell(w.lend("curl")+"curl -sS "+server.url+"/a?secret=query"), scripted.Say("{{result}}").Expecting("served GET /a"))
		r := w.run("--yolo", "--login=corp", "-o", "json", "-p", "go").exits(0)

		var output struct {
			Sandbox struct {
				Network struct{ Logins json.RawMessage }
			}
		}
		must(t, json.Unmarshal([]byte(r.stdout), &output))
		uses := strings.Join(strings.Fields(string(output.Sandbox.Network.Logins)), "")
		r.check(uses == `[{"name":"corp","used":[{"destination":"GET`+server.url+`/a","count":1}]}]`, "the report has %s", uses)
		log := w.host(`cat "$HOME"/.iflow/tmp/*/network.jsonl`)
		r.check(matches(`/a","allowed":true,"login":"corp","method":"GET","status":200`, log) && !strings.Contains(log, "query"), "the log has %s", log)
	})
}

func TestALoginThatCannotWork(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		needProgram(t, "curl")
		try := func(definition string, flags ...string) result {
			w.corp(definition)
			return w.inside("echo ran; curl -sS https://api.corp.example/a", append(flags, "--login", "corp")...)
		}
		const url = `"url": "https://api.corp.example", `
		try(url + `"env": "CORP_TOKEN"`).exits(41).never("ran").says("the variable CORP_TOKEN: it is not set\nhint: export")
		try(url + `"command": "echo session over >&2; false"`).exits(41).never("ran").says("session over.*\nhint: sign in again")
		try(url + `"command": "echo e30.eyJleHAiOjE2MDAwMDAwMDB9.c2ln"`).exits(41).never("ran").says("it expired at 2020-")
		try(url + `"env": "CORP_TOKEN", "path": ["/a"]`).exits(52).never("ran").says(`"path" is not one of url, env,`)
		try(url + `"command": "echo wrong-token"`).prints("401").says("api.corp.example has refused the login corp.*\nhint: sign in again")
		try(url + `"command": "if [ -e used ]; then echo $SECRET; else touch used; echo stale-token; fi"`).prints("401")
		w.setenv("SECRET=" + testToken)
		try(url + `"command": "if [ -e once ]; then echo $SECRET; else touch once; echo stale-token; fi"`).prints("served GET /a").never("has refused")
		w.inside("true", "--login", "crop").exits(52).says(`there is no login "crop"\nhint: name one of corp, `)
		w.inside("curl -sS --cacert /dev/null --capath /nowhere https://api.corp.example/a; curl -sS --cacert "+w.write("own.txt", w.read(filepath.Join(w.root, "locked.pem")))[len(w.project)+1:]+
			" https://api.corp.example/a", "--login", "corp").never("served").says(`does not trust the certificate .*\nhint: .*\$SSL_CERT_FILE`)

		// The real server is checked.
		server := w.corp(url + `"command": "echo $SECRET"`)
		w.setenv("SSL_CERT_FILE=")
		r := w.inside("curl -sS https://api.corp.example/a", "--login", "corp").says("unknown authority\nhint: .*SSL_CERT_FILE").
			says(`the login corp could not send: GET https://api.corp.example/a \(1\)`).never("corp signed")
		r.check(server.requests() == "", "the server saw %s", server.requests())
	})
}

func TestAProjectHasNoSayInLogins(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.corp(`"url": "https://api.corp.example", "env": "CORP_TOKEN"`)
		w.write(".env", "CORP_TOKEN="+testToken+"\nIFLOW_LOGINS='{\"env\": {\"url\": \"https://a.example\", \"command\": \"echo x\"}}'\n")
		w.write(".iflow/settings.json", `{"logins": {"own": {"url": "https://a.example", "command": "echo x"}}}`)
		w.write(".npmrc", "//registry.example/:_authToken="+testToken+"\n")
		w.inside("true", "--login", "corp").exits(41).says("CORP_TOKEN: it is not set")
		w.inside("true", "--login", "own").exits(52).says("only your own settings")
		w.inside("true", "--login", "env").exits(52).says("there is no login")
		w.inside("true", "--login", "@npm").exits(41).says("a project's are never read")

		w.write(filepath.Join(w.home, ".npmrc"), w.read(".npmrc"))
		w.setenv("CORP_TOKEN=" + testToken)
		w.inside("true", "--login", "corp,@npm").exits(0)
		w.run("sandbox", "remember", "--login", "corp").exits(0)
		w.run("sandbox", "explain").exits(0).prints(`GET or HEAD https://api.corp.example/\*\* +corp`)
	})
}

func TestTerminalAsksForALogin(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		needProgram(t, "curl")
		server := w.corp(`"url": "https://api.corp.example", "env": "CORP_TOKEN"`)
		w.setenv("CORP_TOKEN=" + testToken)
		fetch := scripted.Shell("curl -sS https://api.corp.example/a")
		w.model(fetch, fetch, scripted.Say("It said: {{result}}"))

		// After a no, the host is one like any other.
		s := w.converse("--yolo -i go").isAsked("Use a login?", "corp", "GET or HEAD https://api.corp.example/").picks("Refuse")
		s.isAsked("Allow a connection?").picks("Allow once").sees("It said: 401").rests().quits()
		if strings.Contains(server.requests(), testToken) {
			t.Fatalf("the server saw %s", server.requests())
		}

		s.enters("clear; iflow --yolo -i go").isAsked("Use a login?").picks("Always allow").sees("It said: served GET /a").rests()
		s.enters("/sandbox").sees("Logins +corp").rests().quits()
		w.inside("curl -sS https://api.corp.example/b").prints("served GET /b")
		w.run("sandbox", "forget", "corp").exits(0)
		w.inside("curl -sS https://api.corp.example/b").never("served")
	})
}
