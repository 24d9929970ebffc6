package egress

// This file finds the credentials that the user's package managers have. Like the mirrors,
// they come from the user's own files and variables, and never from a project's.

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
)

// account is a credential with the place that it is for.
type account struct {
	url    *url.URL
	secret login.Secret
	// source is the file or variable that it is in.
	source string
	// routes, if nil, are all reads. Downloads are the paths elsewhere on the host at which such registries keep files.
	routes    []login.Route
	downloads []string
	// broken is why it cannot be used, if so.
	broken error
}

// registryLogin is the preset for one ecosystem.
type registryLogin struct {
	name string
	// find also collects what the sandbox's tools need to ask the same servers.
	find   func(host, *mirrors) []account
	remedy string
}

var registryLogins = []registryLogin{
	{"@npm", npmAccounts, "run npm login, or put the registry's token in ~/.npmrc"},
	{"@pypi", pypiAccounts, "name the index in pip.conf, PIP_INDEX_URL or UV_DEFAULT_INDEX, with its password in the URL or in ~/.netrc"},
	{"@go", goAccounts, "name the server in GOPROXY or GOPRIVATE, and put its password in ~/.netrc"},
	{"@crates", cratesAccounts, "name the registry's sparse index in ~/.cargo/config.toml, and run cargo login --registry NAME"},
	{"@maven", mavenAccounts, "in ~/.m2/settings.xml, give a <server> the id of a <mirror>, or of a <repository> in a <profile>"},
}

// LoginPresets returns the names that [Gate.PresetLogin] takes.
func LoginPresets() []string {
	names := []string{githubName}
	for _, preset := range registryLogins {
		names = append(names, preset.name)
	}
	return names
}

// PresetLogin builds a login from what the user has, and runs nothing.
func (g *Gate) PresetLogin(name string) (*login.Login, error) {
	if name == githubName {
		return githubLogin(g.host())
	}
	return registryLogins[slices.IndexFunc(registryLogins, func(p registryLogin) bool { return p.name == name })].build(g.host())
}

func (p registryLogin) build(h host) (*login.Login, error) {
	var m mirrors
	accounts := p.find(h, &m)
	if accounts == nil {
		return nil, hint.Errorf("your own settings have no credential for it, and a project's are never read").Try("%s", p.remedy)
	}
	l := &login.Login{Name: p.name, Env: m.env, Files: m.files}
	var broken error
	for _, a := range accounts {
		if err := a.secret.Check(); a.broken == nil && err != nil {
			a.broken = fmt.Errorf("the credential for %s: %w", a.url.Host, err)
		}
		if a.broken != nil { // it may be for a registry that this run does not need
			broken = hint.Or(fmt.Errorf("%s: %w", a.source, a.broken), p.remedy)
			l.Notes = append(l.Notes, "it leaves out "+a.url.Host+": "+broken.Error())
			continue
		}
		// The user may have signed in again by the time that a server refuses it.
		credential := &login.Credential{Source: a.source, Remedy: p.remedy, Fetch: func(context.Context) (login.Secret, error) {
			for _, now := range p.find(h, new(mirrors)) {
				if *now.url == *a.url {
					return now.secret, now.broken
				}
			}
			return login.Secret{}, errors.New("it is no longer there")
		}}
		if a.routes == nil {
			a.routes = []login.Route{login.Reads}
		}
		l.Rules = append(l.Rules, login.Rule{URL: a.url, Routes: a.routes, Credential: credential})
		if a.downloads != nil && strings.Trim(a.url.Path, "/") != "" {
			files := login.Rule{URL: &url.URL{Scheme: a.url.Scheme, Host: a.url.Host}, Credential: credential, Partial: true}
			for _, path := range a.downloads {
				files.Routes = append(files.Routes, login.Route{Methods: login.Reads.Methods, Path: path})
			}
			l.Rules = append(l.Rules, files)
		}
	}
	if l.Rules == nil {
		return nil, broken
	}
	return l, nil
}

// expand replaces ${NAME} and, as Maven writes it, ${env.NAME}. With ${NAME?}, npm lets one be unset.
func (h host) expand(text string) (expanded string, unset error) {
	return regexp.MustCompile(`\$\{[^${}]+\}`).ReplaceAllStringFunc(text, func(reference string) string {
		name, optional := strings.CutSuffix(strings.TrimPrefix(reference[2:len(reference)-1], "env."), "?")
		value := h.first(name).Value
		if value == "" && !optional {
			unset = hint.Errorf("it refers to the variable %s, which is not set", name).Try("export %s before you start iflow", name)
		}
		return value
	}), unset
}
