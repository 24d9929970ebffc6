//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"iflow/hack/scripted"
)

// TestScripts runs the transcripts in testdata/script. Each starts in
// $WORK/project, which is not trusted, with $WORK/home as its home folder and the
// provider that needs no engine. Besides the usual commands there are:
//
//	model FILE          serve a scripted model with the steps in FILE, and use it;
//	                    its latest request is in $WORK/request.json
//	exits N iflow ...   run a program, which must exit with status N
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home, system := filepath.Join(env.WorkDir, "home"), filepath.Join(env.WorkDir, "system", "settings.json")
			env.Cd = filepath.Join(env.WorkDir, "project")
			env.Setenv("HOME", home)
			env.Setenv("PATH", filepath.Dir(binary)+":"+env.Getenv("PATH"))
			env.Setenv("GEMINI_SANDBOX", local.provider)
			env.Setenv("IFLOW_CLI_SYSTEM_SETTINGS_PATH", system)
			env.Setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", filepath.Join(env.WorkDir, "gemini-system", "settings.json"))
			absent, err := noEngines(env.WorkDir)
			env.Vars = append(env.Vars, absent...)
			return errors.Join(err, os.MkdirAll(home, 0o755), os.MkdirAll(env.Cd, 0o755))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"model": serveModel, "exits": expectStatus},
	})
}

func serveModel(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: model FILE")
	}
	var steps []scripted.Step
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &steps))
	server := httptest.NewServer(recording(scripted.New(steps...), filepath.Join(ts.Getenv("WORK"), "request.json")))
	ts.Defer(server.Close)
	ts.Setenv("IFLOW_BASE_URL", server.URL+"/v1")
	ts.Setenv("IFLOW_API_KEY", testKey)
	ts.Setenv("IFLOW_MODEL_NAME", scripted.Model)
}

func recording(model http.Handler, path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err = errors.Join(err, os.WriteFile(path, body, 0o600)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(w, r)
	}
}

func expectStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARGUMENT...]")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
