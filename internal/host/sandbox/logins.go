package sandbox

// This file turns logins on, and tells when one that is off would have helped.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/egress/login"
	"iflow/internal/host/egress/remotes"
	"iflow/internal/host/project"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

// loginNames returns the user's own, and then the presets.
func (b *Sandbox) loginNames() []string {
	return slices.Concat(slices.Sorted(maps.Keys(b.Config.Sandbox.Logins)), []string{remotes.Name}, egress.LoginPresets())
}

// buildLogin fetches no credential, and changes nothing.
func (b *Sandbox) buildLogin(name string) (*login.Login, error) {
	switch _, defined := b.Config.Sandbox.Logins[name]; {
	case defined:
		return b.Config.Login(name)
	case name == remotes.Name:
		return b.findRemotes()
	case !slices.Contains(b.loginNames(), name):
		return nil, hint.Errorf("%w: there is no login %q", config.ErrInvalid, name).
			Try("name one of %s, or define it under logins in %s", strings.Join(b.loginNames(), ", "), b.Config.UserFile())
	}
	l, err := b.gate.PresetLogin(name)
	if err != nil {
		return nil, login.Unusable(name, err)
	}
	return l, nil
}

func (b *Sandbox) hasLogin(name string) bool {
	return slices.ContainsFunc(b.gate.Logins(), func(l *login.Login) bool { return l.Name == name })
}

// holdsLogin reports whether text has the credential of a login that is on. A login's variable
// in a .env file counts while it is off too, since that file is handed to every sandbox.
func (b *Sandbox) holdsLogin(text string) bool {
	if b.gate == nil {
		return false
	}
	for _, d := range b.Config.Sandbox.Logins {
		if strings.HasPrefix(text, d.Env+"=") && slices.Contains(b.Config.SandboxEnv(), text) {
			return true
		}
	}
	return b.gate.Redact(text) != text
}

// Login turns one on for the next guest, once it is sure of its credentials.
func (b *Sandbox) Login(ctx context.Context, name string) error {
	if b.hasLogin(name) {
		return nil
	}
	l, err := b.buildLogin(name)
	if err == nil && name == remotes.Name {
		l, err = b.grantRemotes(ctx)
	}
	if err != nil {
		return err
	}
	done := b.Notices.Doing("fetching the login " + name)
	err = l.Check(ctx)
	if done(); err != nil {
		return err
	}
	for _, note := range l.Notes {
		b.Notices.Warn("the login " + name + ": " + note)
	}
	return b.gate.AddLogin(ctx, l)
}

// grantedLogins does something with each login that flags and answers name.
func (b *Sandbox) grantedLogins(turnOn func(name string) error) error {
	for _, grant := range append(b.Config.Granted(project.Login), b.impliedLogins()...) {
		if b.gate == nil {
			b.Notices.Warn("the sandbox is off, so the login " + grant.Value + " has no effect")
		} else if err := turnOn(strings.TrimSpace(grant.Value)); err != nil && grant.Source == project.Remembered {
			return fmt.Errorf("%w; to go without it, run %s", hint.Or(err, "correct it"), words.Join([]string{"iflow", "sandbox", "forget", grant.Value}))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// rehearseLogin is [Sandbox.Login] for a sandbox that will not start.
func (b *Sandbox) rehearseLogin(ctx context.Context, name string) error {
	l, err := b.buildLogin(name)
	if err != nil || b.hasLogin(name) {
		return err
	}
	return b.gate.AddLogin(ctx, l)
}

// Reach says what a login would let the sandbox do, a line for each thing.
func (b *Sandbox) Reach(name string) []string {
	l, err := b.buildLogin(name)
	if err != nil {
		return nil
	}
	if name == remotes.Name {
		b.remotes.fix()
	}
	return l.Reach()
}

// describeLogins tells the model.
func (b *Sandbox) describeLogins() (rules []string) {
	for _, l := range b.gate.Logins() {
		rules = append(rules, fmt.Sprintf("The host adds the user's login %s to these requests, so they need no token from you: %s.", l.Name, strings.Join(l.Reach(), "; ")))
	}
	return rules
}

// spareLogins returns those that the user has, and has neither turned on nor been asked about.
func (b *Sandbox) spareLogins() []*login.Login {
	b.findLogins.Do(func() {
		for _, name := range b.loginNames() {
			if l, err := b.buildLogin(name); err == nil {
				b.logins = append(b.logins, l)
			}
		}
	})
	b.mu.Lock()
	asked := slices.Clone(b.wanted[:b.asked])
	b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.logins), func(l *login.Login) bool {
		return b.hasLogin(l.Name) || slices.Contains(asked, project.Grant{Kind: project.Login, Value: l.Name})
	})
}

// offerLogin is [egress.Hooks.Offer].
func (b *Sandbox) offerLogin(to link.Destination) string {
	for _, l := range b.spareLogins() {
		if egress.Serves(l, to) {
			b.want(project.Login, l.Name)
			return l.Name
		}
	}
	return ""
}

// These are what tools print, in lower case.
var (
	refusedSigns  = []string{"401", "unauthorized", "authentication failed", "authentication required", "could not read username", "user for "}
	distrustSigns = []string{"unable_to_verify_leaf_signature", "unable to verify the first certificate", "pkix path building failed"}
	// unsentSigns are those of tools that make no request at all without a login.
	unsentSigns = map[string][]string{
		"@github": {"gh auth login"}, "@crates": {"no token found for", "registry index was not found"},
		remotes.Name: {"could not read from remote repository", "cannot run ssh"},
	}
)

// explainLogins reads a command's output. Only the user's own logins are ever named.
func (b *Sandbox) explainLogins(output string) {
	output = strings.ToLower(output)
	shows := func(signs []string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
	}
	if len(b.gate.Logins()) > 0 && shows(distrustSigns) { // these clients give up after the handshake
		b.blocked(egress.Distrust("a host").Error())
	}
	refused := len(b.gate.Summary().Reached) > 0 && shows(refusedSigns)
	if !refused && !slices.ContainsFunc(slices.Collect(maps.Values(unsentSigns)), shows) {
		return
	}
	for _, l := range b.spareLogins() {
		if shows(unsentSigns[l.Name]) || refused && b.gate.HasReached(l) {
			b.want(project.Login, l.Name)
			b.blocked(fmt.Sprintf("a command seems to need your login %s, which is not on\nhint: run iflow with %s", l.Name, words.Join([]string{"--login", l.Name})))
		}
	}
}

// logins is the part of [Explain] on them.
func (t table) logins(gate *egress.Gate) {
	if len(gate.Logins()) > 0 {
		t.heading("Signed in by the host")
	}
	for _, l := range gate.Logins() {
		for _, line := range l.Reach() {
			t.row("", line, l.Name)
		}
	}
}
