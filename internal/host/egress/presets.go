package egress

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"iflow/internal/shared/link"
)

// preset is what the tools of one ecosystem need.
type preset struct {
	name  string
	hosts []string
	// findMirrors is nil for a preset that is not a package registry.
	findMirrors func(host, *mirrors)
}

// allRegistries stands for every preset that is a package registry.
const allRegistries = "@registries"

var presets = []preset{
	{"@npm", []string{"registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"}, npmMirrors},
	{"@go", []string{"proxy.golang.org", "sum.golang.org"}, goMirrors},
	{"@pypi", []string{"pypi.org", "files.pythonhosted.org"}, pypiMirrors},
	{"@crates", []string{"index.crates.io", "static.crates.io"}, cratesMirrors},
	{"@maven", []string{"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"}, mavenMirrors},
	{"@apt", []string{"deb.debian.org", "security.debian.org", "archive.ubuntu.com", "*.archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"}, aptMirrors},
	{"@github", []string{"github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"}, nil},
}

func (p preset) patterns() (patterns []pattern) {
	for _, text := range p.hosts {
		host, wildcard := strings.CutPrefix(text, "*.")
		patterns = append(patterns, pattern{host: host, wildcard: wildcard})
	}
	return patterns
}

// presetOf returns the name of the preset that lists a destination, if one does.
func presetOf(to link.Destination) string {
	for _, p := range presets {
		if slices.ContainsFunc(p.patterns(), func(p pattern) bool { return p.matches(to) }) {
			return p.name
		}
	}
	return ""
}

func (g *Gate) allowPreset(ctx context.Context, name string, entry Entry) error {
	var rules []rule
	var names []string
	for _, p := range presets {
		if names = append(names, p.name); name != p.name && (name != allRegistries || p.findMirrors == nil) {
			continue
		}
		m := mirrors{source: entry.Source + " " + name}
		for _, listed := range p.patterns() {
			rules = append(rules, rule{listed, m.source, public})
		}
		if p.findMirrors != nil {
			p.findMirrors(g.host(), &m)
		}
		rules = append(rules, m.rules...)
		g.mu.Lock()
		g.handed = append(g.handed, m.handover)
		g.mu.Unlock()
	}
	if rules == nil {
		return invalid(entry, errors.New("there is no such preset"), "the presets are "+strings.Join(names, ", ")+" and "+allRegistries)
	}
	for _, r := range rules {
		if err := g.add(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// UseMirrors points a preset's tools at the user's mirrors, and allows nothing.
func (g *Gate) UseMirrors(name string) {
	var m mirrors
	presets[slices.IndexFunc(presets, func(p preset) bool { return p.name == name })].findMirrors(g.host(), &m)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handed = append(g.handed, m.handover)
}

// mirrors collects the servers that the user has configured for an ecosystem.
type mirrors struct {
	source string
	rules  []rule
	// servers are the same, with what must stay on the host.
	servers []server
	handover
}

type server struct {
	url    *url.URL
	user   *url.Userinfo
	source string
}

// allow adds the server of a URL, and returns the URL without its credentials.
// It returns "" for anything but a web address.
func (m *mirrors) allow(address Entry) string {
	u, err := url.Parse(strings.TrimSpace(address.Value))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	p, err := parsePattern(hostPort(u))
	if err != nil {
		return ""
	}
	m.rules = append(m.rules, named(p, m.source+", mirror in "+address.Source))
	bare := &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	m.servers = append(m.servers, server{bare, u.User, address.Source})
	return bare.String()
}

// set hands on a value, unless it is empty.
func (m *mirrors) set(value string, variables ...string) {
	for _, name := range variables {
		if value != "" {
			m.env = append(m.env, name+"="+value)
		}
	}
}
