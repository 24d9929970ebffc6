package runner

import (
	"slices"
	"strings"
	"testing"
)

func TestAutomaticOrder(t *testing.T) {
	for goos, want := range map[string][]string{
		"linux":   {"docker", "podman", "native"},
		"darwin":  {"docker", "podman", "sandbox-exec"},
		"windows": {"docker", "podman"},
	} {
		candidates, err := candidatesFor("", goos)
		var got []string
		for _, provider := range candidates {
			got = append(got, provider.Name)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", goos, got, err)
		}
	}
}

func TestFlags(t *testing.T) {
	for _, c := range []struct {
		flags, said, memory string
		open                bool
	}{
		{flags: "--cpus=2 --memory=2g --network=none", memory: "2g"},
		{flags: "-m1g --net none --init=false --privileged=false --log-driver none -e A=b -v cache:/cache -i", memory: "1g"},
		{flags: "--pids-limit 100 --oom-score-adj -1 --security-opt label=disable --userns=keep-id"},
		{flags: "--privileged", said: "--privileged gives the sandbox the host's devices"},
		{flags: "--network host", said: "--network=host gives the sandbox a network", open: true},
		{flags: "--net=bridge", said: "gives the sandbox a network", open: true},
		{flags: "-v /var/run/docker.sock:/d.sock", said: "gives the sandbox a socket"},
		{flags: "--mount type=bind,src=/etc,dst=/e", said: "as it is"},
		{flags: "--pid=host", said: "what is outside it"},
		{flags: "--cap-add SYS_ADMIN", said: "may let it out"},
		{flags: "--security-opt seccomp=unconfined", said: "switches off"},
		{flags: "-p 80:80", said: "SANDBOX_PORTS"},
		{flags: "-it", said: `"-t" would cut iflow off`},
		{flags: "--name=x", said: `"--name" would cut iflow off`},
		{flags: "--privileged ubuntu", said: `"ubuntu" belongs to no flag`},
		{flags: "--", said: `"--" belongs to no flag`},
	} {
		var said string
		p := &Plan{Flags: strings.Fields(c.flags), options: &Options{Warn: func(text string) { said += text }}}
		if err := p.readFlags(); err != nil {
			said += err.Error()
		}
		if !strings.Contains(said, c.said) || (said == "") != (c.said == "") || p.Memory != c.memory || (p.Network == Open) != c.open ||
			(p.GatePort != 0) != (c.flags == "--network host") {
			t.Errorf("%s: said %q, with memory %q and network %v", c.flags, said, p.Memory, p.Network)
		}
	}
}

func TestParseUser(t *testing.T) {
	own := ownUser()
	for _, value := range []string{"", "1", " TRUE "} {
		if got, err := parseUser(value); err != nil || got.UID != own.UID || got.chosen || got.images {
			t.Errorf("%q: got %+v, %v", value, got, err)
		}
	}
	if got, _ := parseUser("false"); !got.images {
		t.Errorf("false: got %+v", got)
	}
	if got, _ := parseUser("61000:62000"); got.UID != 61000 || got.GID != 62000 || !got.chosen {
		t.Errorf("a pair: got %+v", got)
	}
	for _, value := range []string{"root", "1000:", "-1:-1", "1:2:3", "99999999999:1"} {
		if _, err := parseUser(value); err == nil || !strings.Contains(err.Error(), value) {
			t.Errorf("%q: got %v", value, err)
		}
	}
}

func TestOnlyLocalEngines(t *testing.T) {
	for address, local := range map[string]bool{
		"unix:///run/user/1/docker.sock": true, "npipe:////./pipe/docker_engine": true, "tcp://127.0.0.1:2375": true, "tcp://localhost:2376": true,
		"tcp://192.0.2.1:2375": false, "ssh://me@localhost": false, "/var/run/docker.sock": false,
	} {
		if err := checkLocal(address); (err == nil) != local {
			t.Errorf("%s: %v", address, err)
		}
	}
}
