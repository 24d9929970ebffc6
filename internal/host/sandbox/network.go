package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"iflow/internal/host/egress"
	"iflow/internal/host/project"
	"iflow/internal/shared/link"
	"iflow/runner"
)

// newGate makes the gate that all of the sandbox's guests share. With the sandbox
// off there is none.
func (b *Sandbox) newGate() (err error) {
	cfg := b.Config
	if b.Workspace.Unfit != nil || cfg.Sandbox.Choice.Off {
		return b.Workspace.Unfit
	}
	remembered, err := cfg.Project.Hosts()
	if err != nil {
		return err
	}
	home, _ := os.UserHomeDir() // without one, there are no mirrors in it
	b.gate, err = egress.New(egress.Config{
		Allow:        entries(b.origin("tools.sandboxAllowedHosts"), cfg.Sandbox.AllowedHosts),
		Remembered:   entries(cfg.Project.HostsFile(), remembered),
		Forward:      b.granted(project.Forward),
		Publish:      append(entries("SANDBOX_PORTS", strings.Fields(strings.ReplaceAll(cfg.SandboxVariables.Ports, ",", " "))), b.granted(project.Publish)...),
		Proxy:        egress.Entry{Value: cfg.Model.Proxy, Source: b.origin("proxy")},
		ProxyCommand: egress.Entry{Value: cfg.SandboxVariables.ProxyCommand, Source: "GEMINI_SANDBOX_PROXY_COMMAND"},
		Env:          cfg.HostEnv(),
		Home:         home,
		Writable:     b.writable(),
		Log:          cfg.Project.Record("network.jsonl"),
		Hooks: egress.Hooks{
			Ask: b.AskHost, Remember: b.remember, Listening: b.offerPort, Offer: b.offerLogin, Tell: b.Notices.Tell,
			Failed: func(err error) { b.Notices.Tell(err.Error()) },
			Refused: func(refusal *link.Refusal) {
				b.Notices.Tell(refusal.Error())
				b.offerCaches()
			},
		},
	})
	if err == nil && cfg.Sandbox.NetworkAccess {
		b.gate.AllowPublic(b.origin("tools.sandboxNetworkAccess"))
	}
	return err
}

// writable returns the folders in which a sandbox may have written anything.
func (b *Sandbox) writable() []string {
	return append([]string{b.Config.State.Sandboxes(), b.project.Stages(), b.project.Dir}, b.Workspace.Folders...)
}

func entries(source string, values []string) (list []egress.Entry) {
	for _, value := range values {
		list = append(list, egress.Entry{Value: value, Source: source})
	}
	return list
}

func (b *Sandbox) granted(kind project.GrantKind) (list []egress.Entry) {
	for _, grant := range b.Config.Granted(kind) {
		if kind != project.Publish || grant.Source != project.Remembered {
			list = append(list, egress.Entry{Value: grant.Value, Source: grant.Source})
		}
	}
	return list
}

// publishRemembered only warns, since another of the project's runs may have the port.
func (b *Sandbox) publishRemembered(ctx context.Context) {
	for _, grant := range b.Config.Granted(project.Publish) {
		if b.gate == nil || grant.Source != project.Remembered {
			continue
		}
		if err := b.gate.Publish(ctx, egress.Entry{Value: grant.Value, Source: grant.Source}); err != nil {
			b.Notices.Warn(err.Error())
		}
	}
}

func (b *Sandbox) origin(key string) string {
	value, _ := b.Config.Get(key) // the key is our own
	return value.Origin
}

func (b *Sandbox) remember(pattern string) {
	b.mu.Lock()
	err := b.project.AddHost(pattern)
	b.mu.Unlock()
	if err != nil {
		b.Notices.Warn(fmt.Sprintf("%s is allowed for this run only: %v", pattern, err))
	}
}

// offerPort passes over the ports that a kernel hands out, which test suites
// open by the dozen.
func (b *Sandbox) offerPort(port uint16) {
	const firstEphemeral = 32768
	switch {
	case port >= firstEphemeral:
	case b.AskPort != nil:
		go b.publishIfWanted(port)
	default:
		b.Notices.Tell(fmt.Sprintf("a server listens on port %d in the sandbox\nhint: to reach it from your machine, pass --publish %[1]d, or set SANDBOX_PORTS=%[1]d", port))
	}
}

func (b *Sandbox) publishIfWanted(port uint16) {
	if !b.AskPort(port) {
		return
	}
	if err := b.gate.Publish(context.Background(), egress.Entry{Value: fmt.Sprint(port), Source: "your answer"}); err != nil {
		b.Notices.Warn(err.Error())
	}
}

// addNetwork tells the guest and the model about the gate.
func (b *Sandbox) addNetwork(setup link.Setup, plan *runner.Plan) link.Setup {
	if b.gate == nil {
		return setup
	}
	switch plan.Network {
	case runner.Closed:
		if len(b.reachable()) > 0 {
			b.Notices.Warn("the Seatbelt profile allows no network at all, so no host or port is reached\nhint: unset SEATBELT_PROFILE")
		}
		setup.Setting.Rules = append(setup.Setting.Rules, "There is no network.")
		return setup
	case runner.Open:
		// Refusing would only stop the tools that are polite enough to ask.
		b.gate.AllowPublic("the sandbox's own network")
	default:
		setup.Setting.Rules = append(setup.Setting.Rules, "The only way to the network is the proxy in $HTTPS_PROXY, which allows "+cmp.Or(quotedList(b.reachable()), "no host")+
			". The user can add a host with --allow-host, and a service on their own machine with --forward-port.")
	}
	setup.Setting.Rules = append(setup.Setting.Rules, b.describeLogins()...)
	return b.gate.Prepare(setup, plan.Home, plan.GatePort)
}

func (b *Sandbox) reachable() (patterns []string) {
	for _, passage := range b.gate.Explain() {
		if passage.Kind != egress.Published && passage.Kind != egress.Upstream {
			patterns = append(patterns, passage.Target)
		}
	}
	return patterns
}

// Gate lets the user allow hosts and ports while the sandbox runs. It is nil
// with the sandbox off.
func (b *Sandbox) Gate() *egress.Gate { return b.gate }

// network is the part of [Explain] on what can be reached.
func (t table) network(plan *runner.Plan, gate *egress.Gate) {
	t.heading("Can reach")
	switch plan.Network {
	case runner.Closed:
		t.row("", "nothing", "SEATBELT_PROFILE")
		return
	case runner.Open:
		t.row("", "anything, directly", "SANDBOX_FLAGS or SEATBELT_PROFILE gives it a network")
	}
	passages := gate.Explain()
	section := func(wording map[egress.Kind]string) (rows int) {
		for _, passage := range passages {
			if note, wanted := wording[passage.Kind]; wanted {
				t.row("", passage.Target+note, passage.Source)
				rows++
			}
		}
		return rows
	}
	if section(map[egress.Kind]string{egress.Public: " (public addresses)", egress.Named: "", egress.Forwarded: " (forwarded)"}) == 0 {
		t.row("", "nothing", "the default; see --allow-host and --forward-port")
	} else {
		section(map[egress.Kind]string{egress.Upstream: " (the proxy on the way)"})
	}
	if slices.ContainsFunc(passages, func(p egress.Passage) bool { return p.Kind == egress.Published }) {
		t.heading("Can be reached at")
		section(map[egress.Kind]string{egress.Published: ""})
	}
}
