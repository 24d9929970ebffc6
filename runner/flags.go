package runner

import (
	"regexp"
	"slices"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
)

// userFlag is one flag of SANDBOX_FLAGS.
type userFlag struct{ name, value string }

// switches are the engines' usual flags that take no value.
var switches = []string{
	"--privileged", "--init", "--read-only", "--read-only-tmpfs", "--rm", "--oom-kill-disable", "--no-healthcheck",
	"--no-hosts", "--env-host", "--http-proxy", "--use-api-socket", "--publish-all", "--quiet",
	"--detach", "--tty", "--interactive",
}

const shortSwitches = "ditPq"

// splitFlags pairs flags with their values. A word that is neither has no name.
func splitFlags(words []string) (flags []userFlag) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		for len(word) > 2 && word[0] == '-' && word[2] != '=' && strings.Contains(shortSwitches, word[1:2]) { // as in -it
			flags, word = append(flags, userFlag{name: word[:2]}), "-"+word[2:]
		}
		name, value, joined := strings.Cut(word, "=")
		switch {
		case !strings.HasPrefix(word, "-") || strings.Trim(word, "-") == "":
			name, value = "", word
		case word[1] != '-' && len(word) > 2:
			name, value = word[:2], strings.TrimPrefix(word[2:], "=")
		case joined || slices.Contains(switches, name) || strings.Contains(shortSwitches, name[1:]):
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "--"):
			i++
			value = words[i]
		}
		flags = append(flags, userFlag{name, value})
	}
	return flags
}

func hasFlag(words []string, names ...string) bool {
	return slices.ContainsFunc(splitFlags(words), func(f userFlag) bool { return slices.Contains(names, f.name) })
}

// hazards are the flags that break a promise, unless their value is "none". The
// user is obeyed, and warned.
var hazards = []struct {
	names  []string
	value  func() *regexp.Regexp
	effect string
}{
	{[]string{"--privileged"}, switchedOn, "gives the sandbox the host's devices, and with them a way out"},
	{[]string{"--cap-add", "--device", "--device-cgroup-rule"}, anything, "gives the sandbox powers that may let it out"},
	{[]string{"--pid", "--ipc", "--uts", "--cgroupns", "--userns"}, lazy.Regexp(`^(host|container:|ns:)`), "lets the sandbox see or touch what is outside it"},
	{[]string{"--security-opt"}, lazy.Regexp(`unconfined|unmask|^seccomp|no-new-privileges[=:]false`), "switches off or replaces a protection of the kernel's"},
	{[]string{"--use-api-socket"}, switchedOn, "gives the sandbox the engine, which can do anything on the host"},
	{volumeFlags, lazy.Regexp(`\.sock\b|docker_engine`), "gives the sandbox a socket, and an engine's can do anything on the host"},
	{volumeFlags, lazy.Regexp(`^[/~.]|type=bind`), "mounts a path of the host's as it is; --add-dir would hide its secrets and protect its hooks"},
	{[]string{"--volumes-from"}, anything, "mounts whatever another container has"},
	{[]string{"--pids-limit"}, lazy.Regexp(`^(-1|0)$`), "lifts the limit on processes"},
	{[]string{"--env-file", "--env-host"}, anything, "puts variables into the sandbox without checking them for keys"},
	{[]string{"--init"}, switchedOn, "puts the link to the host within reach of commands"},
	{[]string{"--log-driver"}, anything, "makes the engine store all that passes between host and sandbox"},
	{networkFlags, anything, "gives the sandbox a network, so it can send anything anywhere without asking"},
}

var (
	volumeFlags  = []string{"-v", "--volume", "--mount"}
	networkFlags = []string{"--network", "--net"}
	// reservedFlags would take the container's stdio, command or name from iflow.
	reservedFlags = []string{"-d", "--detach", "-t", "--tty", "-a", "--attach", "--entrypoint", "--name", "--restart"}

	anything   = lazy.Regexp(``)
	switchedOn = lazy.Regexp(`^$|^[^0fF]`)
)

// readFlags notes what SANDBOX_FLAGS changes about the plan.
func (p *Plan) readFlags() error {
	for _, f := range splitFlags(p.Flags) {
		switch {
		case f.name == "":
			return hint.Errorf("SANDBOX_FLAGS: %q belongs to no flag", f.value).Try("quote a value that has spaces, and name an image with --sandbox-image")
		case slices.Contains(reservedFlags, f.name):
			return hint.Errorf("SANDBOX_FLAGS: %q would cut iflow off from its container", f.name).Try("leave it out")
		case f.name == "--runtime" && p.Provider.Name == "runsc" && !strings.Contains(f.value, "runsc"):
			return hint.Errorf("SANDBOX_FLAGS: --runtime=%s would take gVisor away", f.value).Try("leave it out, or use -s docker")
		case f.name == "-u" || f.name == "--user":
			p.user.images = true // it is not for iflow to choose, then
		case f.name == "-m" || f.name == "--memory":
			p.Memory = f.value
		case slices.Contains(networkFlags, f.name) && f.value == "host":
			if err := p.shareLoopback(Open); err != nil {
				return err
			}
		case slices.Contains(networkFlags, f.name) && f.value != "none":
			p.Network = Open
		case f.name == "-p" || f.name == "--publish":
			p.options.warn("SANDBOX_FLAGS: %s needs a network; SANDBOX_PORTS publishes a port without one", f.name)
		}
		for _, hazard := range hazards {
			if slices.Contains(hazard.names, f.name) && f.value != "none" && hazard.value().MatchString(f.value) {
				p.Hazards = append(p.Hazards, f.name)
				p.options.warn("SANDBOX_FLAGS: %s %s", strings.TrimSuffix(f.name+"="+f.value, "="), hazard.effect)
				break
			}
		}
	}
	return nil
}
