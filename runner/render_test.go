//go:build unix

package runner

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/system"
	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/host/program"
	"iflow/internal/host/project/lease"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/words"
	"iflow/mounts"
	"iflow/profiles"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	file := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile(file)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; -update accepts it:\n%s", file, diff)
	}
}

// samplePlan has a path that would break any quoting done by hand.
func samplePlan() *Plan {
	const project = `/src/a "b", c`
	limit := int64(maxPids)
	over := func(m mounts.Mount) mounts.Mount {
		m.Over = m.Destination
		return m
	}
	return &Plan{
		Name: "image-0123", id: "0123", Pids: specs.LinuxPids{Limit: &limit}, GatePort: 5000,
		Process: specs.Process{Args: []string{"/run/iflow/iflow", "__guest"}, Cwd: project, NoNewPrivileges: true,
			User: specs.User{UID: 501, GID: 20}, Env: []string{"SENT=over the link"}},
		Mounts: []mounts.Mount{
			mounts.Bind(mounts.System, "/state/guests/1", guestDir, false, ""),
			mounts.Bind(mounts.Workspace, project, project, true, ""),
			over(mounts.Bind(mounts.Protected, project+"/.git/config", project+"/.git/config", false, "")),
			over(mounts.Bind(mounts.Hidden, "/state/run/0123/files/empty", project+"/app/.env", false, "")),
		},
		lease:   &lease.Lease{Dir: "/state/run/0123"},
		options: &Options{State: "/state", Ports: []uint16{5432}},
	}
}

func describe(l launch) string {
	var text strings.Builder
	for _, command := range slices.Concat(l.before, [][]string{l.argv}, l.undo) {
		text.WriteString(strings.ReplaceAll(words.Join(command), " --", "\n\t--") + "\n")
	}
	return text.String()
}

func TestEngineCommands(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	docker := program.Program{Argv: []string{"docker"}}
	for name, e := range map[string]*engine{
		"docker":          dockerEngine(docker, nil, system.Info{PidsLimit: true}),
		"docker-remapped": dockerEngine(docker, nil, system.Info{PidsLimit: true, SecurityOptions: []string{"name=userns"}}),
		"podman-rootless": {cli: program.Program{Argv: []string{"podman"}}, ids: userIsAnyone},
	} {
		p := samplePlan()
		p.Flags, e.imageID = []string{"--cpus=2"}, "sha256:feed"
		p.mount(tmpfs("/tmp", ""))
		golden(t, name, describe(e.render(p)))
	}
}

func TestRootlessDockerRunsAsItsRoot(t *testing.T) {
	for option, want := range map[string]idMapping{"name=rootless": userIsRoot, "name=seccomp": sameIDs} {
		if got := dockerEngine(program.Program{}, nil, system.Info{SecurityOptions: []string{option}}).ids; got != want {
			t.Errorf("%s: got %v, want %v", option, got, want)
		}
	}
}

func TestDockerFromASnap(t *testing.T) {
	for dir, want := range map[string]bool{"/var/snap/docker/common/var-lib-docker": true, "/var/lib/docker": false} {
		if got := dockerEngine(program.Program{}, nil, system.Info{DockerRootDir: dir}).snap; got != want {
			t.Errorf("%s: got %v", dir, got)
		}
	}
}

func TestWindowsCommandLine(t *testing.T) {
	short, long := []string{"docker", "run"}, slices.Repeat([]string{strings.Repeat("x", 170)}, 200)
	if checkLength(short, "windows") != nil || checkLength(long, "linux") != nil || checkLength(long, "windows") == nil {
		t.Error("only the long one on Windows is too long")
	}
}

func TestLXCCommands(t *testing.T) {
	l := &lxc{cli: program.Program{Argv: []string{"lxc"}}, container: "box", mapped: &specs.User{}}
	l.guest.Dir = "/state/guests/1"
	golden(t, "lxc", describe(l.render(samplePlan())))

	l.mapped = nil
	if shifted := l.render(samplePlan()); !slices.Contains(shifted.before[0], "shift=true") || !strings.Contains(shifted.hint, "raw.idmap") {
		t.Errorf("without a map: %q, with the hint %q", shifted.before[0], shifted.hint)
	}
}

func TestMapUser(t *testing.T) {
	const usual = `{"Isuid":true,"Isgid":true,"Hostid":100000,"Nsid":0,"Maprange":65536}`
	for idMap, want := range map[string]*specs.User{
		`[]`:              {UID: 501, GID: 20},
		`[` + usual + `]`: nil,
		`[` + usual + `,{"Isuid":true,"Hostid":501,"Nsid":1000,"Maprange":1}]`:                                                     nil,
		`[{"Isuid":true,"Hostid":501,"Nsid":1000,"Maprange":1},{"Isgid":true,"Hostid":10,"Nsid":990,"Maprange":11},` + usual + `]`: {UID: 1000, GID: 1000},
	} {
		if diff := cmp.Diff(want, mapUser(specs.User{UID: 501, GID: 20}, idMap)); diff != "" {
			t.Errorf("%s:\n%s", idMap, diff)
		}
	}
}

func TestSeatbeltCommand(t *testing.T) {
	s := &seatbelt{profiles.Seatbelt{Folders: []string{samplePlan().Process.Cwd}, Home: "/Users/u", Temp: "/state/run/0123/tmp", Cache: "/state/home"}}
	l := s.render(samplePlan())

	// Putting the parameters in place makes the rules readable.
	profile := string(l.files["profile.sb"])
	for _, argument := range l.argv {
		if name, value, ok := strings.Cut(argument, "="); ok {
			profile = strings.ReplaceAll(profile, `(param "`+name+`")`, "<"+value+">")
		}
	}
	_, generated, _ := strings.Cut(profile, "(allow network-outbound (remote ip <localhost:5000>))\n")
	golden(t, "seatbelt", regexp.MustCompile(`(?m)^.*</Users/u/(\.[^s]|L).*\n`).ReplaceAllString(generated, ""))
}

// Seatbelt cannot run here, but all that leads up to it can.
func TestSeatbeltPlan(t *testing.T) {
	home, project, data := t.TempDir(), t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "sandbox-macos-mine.sb"), []byte("(version 1) ; mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		profile, warning, failure string
		network                   Network
	}{
		{profile: "", network: Ports, warning: "cannot move a path"},
		{profile: "restrictive-closed", network: Closed},
		{profile: "permissive-open", network: Open, warning: "gives the sandbox the network"},
		{profile: "mine", network: Ports, warning: "as strong as"},
		{profile: "absent", failure: "no sandbox-macos-absent.sb"},
	} {
		var warnings string
		options := &Options{Profile: c.profile, ProfileDirs: []string{project, home}, State: filepath.Join(home, ".iflow"),
			Mounts: mounts.Request{Folders: []*survey.Folder{{Path: project}}, Home: home, Shared: data + ":/data"},
			Warn:   func(text string) { warnings += text }}
		draft, err := newPlan(options)
		if err != nil || draft.readSettings() != nil {
			t.Fatal(err)
		}
		plan, err := draft.with(t.Context(), Provider{"sandbox-exec", Capabilities{Confines: true},
			func(_ context.Context, o *Options) (driver, error) { return newSeatbelt(o) }})
		draft.Close()
		switch {
		case c.failure != "":
			if err == nil || !strings.Contains(err.Error(), c.failure) {
				t.Errorf("%q: got %v, want %q", c.profile, err, c.failure)
			}
		case err != nil:
			t.Errorf("%q: %v", c.profile, err)
		case plan.Network != c.network || !strings.Contains(warnings, c.warning):
			t.Errorf("%q: network %v and warnings %q", c.profile, plan.Network, warnings)
		case !slices.ContainsFunc(plan.launch.argv, func(arg string) bool { return strings.HasSuffix(arg, "="+data) }):
			t.Errorf("%q: SANDBOX_MOUNTS does not widen it", c.profile)
		}
	}
}

func TestPrepareWithoutFolders(t *testing.T) {
	for _, provider := range []string{"", Off, "native", "docker", "sandbox-exec"} {
		for _, folders := range [][]*survey.Folder{nil, {nil}} {
			_, err := Prepare(t.Context(), Options{Provider: provider, Mounts: mounts.Request{Folders: folders}})
			if err == nil || !strings.Contains(err.Error(), "needs a workspace") {
				t.Errorf("%q with %v: got %v", provider, folders, err)
			}
		}
	}
}
