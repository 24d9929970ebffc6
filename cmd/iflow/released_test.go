//go:build linux

package main

// What a script may rely on is listed in testdata/released.txt, a fact a line. This
// file gathers the same facts from today's program; see CONTRIBUTING.md.

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"iflow/checkpoint"
	"iflow/hack/scripted"
	"iflow/internal/host/diagnose"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/task"
)

var recordRelease = flag.Bool("record-release", false, "Write testdata/released.txt. Only for a commit that is being released.")

type facts map[string]bool

func (f facts) add(words ...any) { f[strings.TrimSpace(fmt.Sprintln(words...))] = true }

func TestWhatIsReleasedStillHolds(t *testing.T) {
	t.Parallel()
	const fixture = "testdata/released.txt"
	found := facts{}
	root := newRootCommand(&app{})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	found.ofCommand(root)
	for _, gather := range []func(*world){found.ofSettings, found.ofOtherVariables, found.ofExits, found.ofOutput} {
		gather(newWorld(t, local))
	}
	if *recordRelease {
		must(t, os.WriteFile(fixture, []byte(strings.Join(slices.Sorted(maps.Keys(found)), "\n")+"\n"), 0o644))
	}
	released, err := os.ReadFile(fixture)
	must(t, err)
	for fact := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if !found[fact] {
			t.Errorf("released, but no longer true: %s", fact)
		}
	}
}

func (f facts) ofCommand(cmd *cobra.Command) {
	path := cmd.CommandPath()
	f.add("command", path)
	for _, alias := range cmd.Aliases {
		f.add("command", cmd.Parent().CommandPath(), alias)
	}
	cmd.InitDefaultVersionFlag()
	flags := func(kind string, set *pflag.FlagSet) {
		set.VisitAll(func(flag *pflag.Flag) {
			takes := flag.Value.Type()
			if flag.NoOptDefVal != "" && takes != "bool" {
				takes = "optional " + takes
			}
			f.add(kind, path, "--"+flag.Name, takes)
			if flag.Shorthand != "" {
				f.add(kind, path, "-"+flag.Shorthand, "is", "--"+flag.Name)
			}
		})
	}
	flags("flag", cmd.LocalFlags())
	flags("flag beneath", cmd.PersistentFlags())
	if !*recordRelease { // a flag may move up to a parent
		flags("flag", cmd.InheritedFlags())
		flags("flag beneath", cmd.InheritedFlags())
	}
	for _, sub := range cmd.Commands() {
		f.ofCommand(sub)
	}
}

// with runs iflow with more variables.
func (w *world) with(variables []string, args ...string) result {
	cmd := w.command(w.program, args...)
	cmd.Env = slices.Concat(w.env, variables)
	return w.launch(cmd).wait()
}

// ofSettings finds the keys, and the variables that set one or are refused as its value.
func (f facts) ofSettings(w *world) {
	type schema struct {
		Type, Enum []string
		Properties map[string]schema
	}
	variables := strings.Fields(`GEMINI_MODEL GEMINI_SANDBOX GEMINI_SANDBOX_IMAGE SANDBOX_VOLUMES GEMINI_TELEMETRY_ENABLED
		GEMINI_TELEMETRY_TARGET GEMINI_TELEMETRY_OTLP_ENDPOINT GEMINI_TELEMETRY_OTLP_PROTOCOL GEMINI_TELEMETRY_USE_COLLECTOR
		GEMINI_TELEMETRY_OUTFILE GEMINI_TELEMETRY_LOG_PROMPTS IFLOW_apiKey iflow_apiKey iflow_API_KEY`)
	var walk func(key string, node schema)
	walk = func(key string, node schema) {
		for _, kind := range node.Type {
			f.add("setting", key, kind)
		}
		for _, value := range node.Enum {
			f.add("setting", key, "=", value)
		}
		if node.Properties == nil {
			words := regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(key, "${1}_$2")
			variables = append(variables, "IFLOW_"+strings.ToUpper(strings.ReplaceAll(words, ".", "_")))
		}
		for name, inner := range node.Properties {
			walk(strings.TrimPrefix(key+"."+name, "."), inner)
		}
	}
	var root schema
	must(w.t, json.Unmarshal([]byte(w.run("config", "schema").exits(0).stdout), &root))
	walk("", schema{Properties: root.Properties})
	for _, name := range variables {
		r := w.with([]string{name + "=1"}, "config", "list")
		if strings.Contains(r.stdout, "("+name+")") || r.status == 52 && strings.Contains(r.stderr, name) {
			f.add("variable", name, "is a setting")
		}
	}
}

// ofOtherVariables finds those that are no settings, each by a sign of its effect.
func (f facts) ofOtherVariables(w *world) {
	const mark = "marked"
	settings := w.write(filepath.Join(w.root, "other", ".iflow", "settings.json"), `{"modelName": "`+mark+`"}`)
	trusted := w.write(filepath.Join(w.root, "trusted.json"), fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, w.project))
	list, run := []string{"config", "list"}, []string{"sandbox", "run", "--", "true"}
	try := func(entry, sign string, args []string, more ...string) {
		shows := func(r result) bool { return matches(sign, r.stdout+r.stderr) }
		if shows(w.with(append(more, entry), args...)) && !shows(w.with(more, args...)) {
			name, _, _ := strings.Cut(entry, "=")
			f.add("variable", name, "has its effect")
		}
	}
	for _, prefix := range []string{"IFLOW_", "GEMINI_"} {
		try(prefix+"CLI_HOME="+filepath.Join(w.root, "other"), mark, list)
		try(prefix+"CLI_SYSTEM_SETTINGS_PATH="+settings, mark, list)
		try(prefix+"CLI_SYSTEM_DEFAULTS_PATH="+settings, mark, list)
		try(prefix+"CLI_TRUST_WORKSPACE=true", " is trusted", []string{"trust"}, "GEMINI_CLI_TRUST_WORKSPACE=")
		try(prefix+"CLI_TRUSTED_FOLDERS_PATH="+trusted, " is trusted", []string{"trust"}, "GEMINI_CLI_TRUST_WORKSPACE=")
		try(prefix+"SANDBOX_PROXY_COMMAND=false", "PROXY_COMMAND", run)
	}
	for _, name := range strings.Fields("SANDBOX_MOUNTS SANDBOX_FLAGS SANDBOX_ENV SANDBOX_PORTS SANDBOX_SET_UID_GID SEATBELT_PROFILE BUILD_SANDBOX") {
		try(name+"=not valid", name, run)
	}
	for _, name := range []string{"DEBUG", "DEBUG_MODE", "IFLOW_DEBUG"} {
		try(name+"=1", "iflow: debug", run)
	}
	w.model(scripted.Say(mark), scripted.Say(mark))
	server := strings.TrimPrefix(w.env[slices.IndexFunc(w.env, func(e string) bool { return strings.HasPrefix(e, "IFLOW_BASE_URL=") })], "IFLOW_BASE_URL=")
	for key, address := range map[string]string{"OPENAI_API_KEY": "OPENAI_BASE_URL", "GEMINI_API_KEY": "GOOGLE_GEMINI_BASE_URL"} {
		// The proxy is the same server, so that no request can go to the vendor.
		r := w.with([]string{"IFLOW_BASE_URL=", "IFLOW_API_KEY=", key + "=" + testKey, address + "=" + server, "HTTPS_PROXY=" + server}, "-p", "go")
		if strings.Contains(r.stdout, mark) {
			f.add("variable", key, "with", address, "selects a server")
		}
	}
}

func (f facts) ofExits(w *world) {
	for _, failure := range failures {
		f.add("exit", failure.code, "is named", failure.name)
	}
	note := func(when string, r result) { f.add("exit", r.status, when) }
	note("for an unknown flag", w.run("--no-such-flag"))
	note("with no endpoint", w.run("-p", "go"))
	note("of a command", w.inside("exit 7"))
	note("for an unknown checkpoint", w.run("checkpoint", "restore", "absent"))
	w.model(scripted.Shell("true"), scripted.Shell("true"), scripted.Say("done"))
	note("for an empty prompt", w.run("-p", ""))
	note("for a bad setting", w.with([]string{"IFLOW_APPROVAL_MODE=absent"}, "-p", "go"))
	note("with no sandbox", w.with([]string{"SANDBOX_MOUNTS=relative"}, "-p", "go"))
	note("at the turn limit", w.with([]string{"IFLOW_MAX_SESSION_TURNS=1"}, "-p", "go"))
	note("when the model has finished", w.run("-p", "go"))
	w.model(scripted.Shell("touch started; sleep 300"))
	running := w.start("--yolo", "-p", "go")
	w.await("the command", func() bool { return w.exists("started") })
	must(w.t, running.cmd.Process.Signal(syscall.SIGINT))
	note("at Ctrl-C", running.wait())
	w.write(".iflow/settings.json", "{}")
	note("in a folder that is not trusted", w.with([]string{"GEMINI_CLI_TRUST_WORKSPACE="}, "-p", "go"))
}

// ofOutput finds the fields of real output, and what commands and hooks are given.
func (f facts) ofOutput(w *world) {
	w.write(".env", "TOKEN=hush\n")
	hook := `[{"hooks": [{"command": "cat >> hook.json; env >> hook.env"}]}]`
	w.write(filepath.Join(w.home, ".iflow", "settings.json"),
		fmt.Sprintf(`{"hooks": {"SessionStart": %[1]s, "BeforeAgent": %[1]s, "AfterTool": %[1]s, "AfterAgent": %[1]s, "SessionEnd": %[1]s}}`, hook))
	for _, format := range []string{"json", "stream-json"} {
		w.model(scripted.Tool("write_file", `{"file_path": "`+format+`", "content": "x"}`), scripted.Shell("env > command.env"),
			scripted.Tool("write_file", `{"file_path": ".iflow/x", "content": "x"}`), scripted.Say("done"))
		f.ofJSON(w, "-o "+format, w.run("--yolo", "-p", "go", "-o", format).exits(0).stdout)
		f.ofJSON(w, "-o "+format, w.with([]string{"IFLOW_MAX_SESSION_TURNS=1"}, "-p", "go", "-o", format).stdout)
		f.ofJSON(w, "-o "+format, w.with([]string{"IFLOW_BASE_URL="}, "-p", "go", "-o", format).stdout)
	}
	f.ofJSON(w, "hook", w.read("hook.json"))
	for _, who := range []string{"hook", "command"} {
		for _, name := range regexp.MustCompile(`(?m)^(?:IFLOW_|GEMINI_|CLAUDE_|SANDBOX)\w*`).FindAllString(w.read(who+".env"), -1) {
			f.add("variable", name, "is given to a", who)
		}
	}
	// A run leaves out the fields that are empty, so these types speak for those.
	f.ofType("json sandbox report has ", reflect.TypeFor[task.Report]())
	for command, item := range map[string]any{"checkpoint list": checkpoint.Checkpoint{}, "sandbox verify": sandbox.Verification{}, "doctor": diagnose.Finding{}} {
		f.ofJSON(w, command, w.run(append(strings.Fields(command), "--json")...).stdout)
		f.ofType("json "+command+" may have ", reflect.TypeOf(item))
	}
}

func (f facts) ofJSON(w *world, source, output string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, inner := range value {
				walk(path+"."+name, inner)
			}
		case []any:
			for _, inner := range value {
				walk(path+"[]", inner)
			}
		}
		if value != nil {
			f.add("json", source+":", path, map[reflect.Kind]string{reflect.Map: "object", reflect.Slice: "array",
				reflect.String: "string", reflect.Float64: "number", reflect.Bool: "boolean"}[reflect.TypeOf(value).Kind()])
		}
	}
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var value any
		must(w.t, decoder.Decode(&value))
		object, _ := value.(map[string]any)
		kind, _ := object["type"].(string) // of a line of the stream
		walk("$"+kind, value)
	}
}

func (f facts) ofType(path string, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		f.ofType(path, t.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				f.add(path + "." + name)
				f.ofType(path+"."+name, field.Type)
			}
		}
	}
}

func TestAnotherModuleUsesThePackages(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("..", "..", name))
		must(t, err)
		return string(data)
	}
	// It gets iflow's own requirements, as go mod tidy would give it, with no network.
	w := newWorld(t, unsandboxed)
	_, requirements, _ := strings.Cut(read("go.mod"), "\nrequire")
	modfile := w.write(filepath.Join(w.root, "go.mod"), read("hack/outsider/go.mod")+"\nrequire"+requirements)
	w.write(filepath.Join(w.root, "go.sum"), read("go.sum"))
	program := filepath.Join(w.root, "outsider")
	compile := exec.Command("go", "-C", "../../hack/outsider", "build", "-buildvcs=false", "-modfile", modfile, "-o", program, ".")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	w.launch(w.command(program)).wait().exits(0).prints("^ok$")
}
