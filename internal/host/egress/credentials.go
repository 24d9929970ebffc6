package egress

// This file finds the credentials that the user's package managers have. Like the mirrors,
// they come from the user's own files and variables, and never from a project's.

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/untrusted"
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

// netrc returns the account for a URL's host. It passes over the default entry, which would fit any host.
func (h host) netrc(u *url.URL) (a account, found bool) {
	for _, path := range []string{h.first("NETRC").Value, h.inHome(".netrc"), h.inHome("_netrc")} {
		var words []string
		for line := range strings.Lines(untrusted.Text(h.read(path))) {
			if !strings.HasPrefix(strings.TrimSpace(line), "#") {
				words = append(words, strings.Fields(line)...)
			}
		}
		var machine, user, password string
		for i := 0; i+1 < len(words) && (user == "" || password == ""); i++ {
			value, ours := strings.Trim(words[i+1], `"`), machine == u.Host || machine == u.Hostname()
			switch word := words[i]; {
			case word == "default":
				machine = ""
			case word == "machine":
				machine, i = value, i+1
			case word == "login" && ours:
				user, i = value, i+1
			case word == "password" && ours:
				password, i = value, i+1
			}
		}
		if password != "" {
			return account{url: u, secret: login.Basic(user, password), source: path}, true
		}
	}
	return a, false
}

// basicAccounts returns those of the servers that have a password in their URL or in the netrc file.
func (h host) basicAccounts(servers []server) (accounts []account) {
	for _, s := range servers {
		a, found := h.netrc(s.url)
		if password, _ := s.user.Password(); password != "" || s.user != nil && !found {
			a, found = account{url: s.url, secret: login.Basic(s.user.Username(), password), source: s.source}, true
		}
		if found && !slices.ContainsFunc(accounts, func(known account) bool { return *known.url == *a.url }) {
			accounts = append(accounts, a)
		}
	}
	return accounts
}

func npmAccounts(h host, m *mirrors) (accounts []account) {
	npmMirrors(h, m)
	settings := npmSettings(h)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		at := strings.LastIndex(key, ":")
		u, err := url.Parse("https:" + key[:max(0, at)])
		if !strings.HasPrefix(key, "//") || err != nil {
			continue
		}
		if slices.ContainsFunc(m.servers, func(s server) bool { return s.url.Host == u.Host && s.url.Scheme == "http" }) {
			u.Scheme = "http" // the key has no scheme
		}
		a := account{url: u, source: settings[key].Source}
		value, unset := h.expand(settings[key].Value)
		decoded, _ := base64.StdEncoding.DecodeString(value) // the registry refuses what is not
		switch a.broken = unset; key[at+1:] {
		case "_authToken":
			a.secret = login.Bearer(value)
		case "_auth":
			user, password, _ := strings.Cut(string(decoded), ":")
			a.secret = login.Basic(user, password)
		case "_password":
			user, _ := h.expand(settings[key[:at]+":username"].Value)
			a.secret = login.Basic(user, string(decoded))
		default:
			continue
		}
		if value != "" || unset != nil {
			accounts = append(accounts, a)
		}
	}
	for _, s := range m.servers {
		if password, _ := s.user.Password(); s.user != nil {
			accounts = append(accounts, account{url: s.url, secret: login.Basic(s.user.Username(), password), source: s.source})
		}
	}
	for i := range accounts {
		audit := login.Route{Methods: []string{http.MethodPost}, Path: "/-/npm/v1/security/**"} // which only looks up
		accounts[i].routes, accounts[i].downloads = []login.Route{login.Reads, audit}, []string{"/**/-/**/*.tgz"}
	}
	return accounts
}

func pypiAccounts(h host, m *mirrors) []account {
	pypiMirrors(h, m)
	accounts := h.basicAccounts(m.servers)
	for i, a := range accounts {
		// An index keeps its files beside its list.
		beside := *a.url
		beside.Path, beside.RawPath = regexp.MustCompile(`/\+?simple/?$`).ReplaceAllString(beside.Path, ""), ""
		accounts[i].url, accounts[i].downloads = &beside, []string{"/**/*.whl", "/**/*.whl.metadata", "/**/+f/**"}
	}
	return accounts
}

func goAccounts(h host, m *mirrors) []account {
	goMirrors(h, m)
	accounts := h.basicAccounts(m.servers)
	// Go fetches private modules from their repositories, after asking each one's path where that is.
	for _, variable := range []string{"GOPRIVATE", "GONOPROXY"} {
		for pattern := range strings.SplitSeq(goSetting(h, variable).Value, ",") {
			segments := strings.Split(strings.TrimSpace(pattern), "/")
			if i := slices.IndexFunc(segments, func(s string) bool { return strings.ContainsAny(s, `*?[\`) }); i >= 0 {
				segments = segments[:i]
			}
			if len(segments) == 0 || segments[0] == "" {
				continue
			}
			if a, found := h.netrc(&url.URL{Scheme: "https", Host: segments[0], Path: "/" + strings.Join(segments[1:], "/")}); found {
				a.routes = []login.Route{login.Reads, {Methods: []string{http.MethodPost}, Path: "/**/git-upload-pack"}}
				repository := a
				repository.url = &url.URL{Scheme: "https", Host: a.url.Host, Path: a.url.Path + ".git"}
				if accounts = append(accounts, a); len(segments) > 1 {
					accounts = append(accounts, repository)
				}
			}
		}
	}
	return accounts
}

func cratesAccounts(h host, m *mirrors) (accounts []account) {
	cratesMirrors(h, m)
	registries := map[string]Entry{}
	tokens := map[string]Entry{}
	for path, config := range cargoFiles(h, "config", "config.toml", "credentials", "credentials.toml") {
		for name, registry := range config.Registries {
			name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			if registry.Index != "" {
				registries[name] = Entry{registry.Index, path}
			}
			if registry.Token != "" {
				tokens[name] = Entry{registry.Token, path}
			}
		}
	}
	const prefix = "CARGO_REGISTRIES_"
	for _, entry := range h.env {
		variable, _, _ := strings.Cut(entry, "=")
		if name, isIndex := strings.CutSuffix(strings.TrimPrefix(variable, prefix), "_INDEX"); isIndex && strings.HasPrefix(variable, prefix) {
			registries[name] = h.first(variable)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(registries)) {
		token := cmp.Or(h.first(prefix+name+"_TOKEN"), tokens[name])
		index, sparse := strings.CutPrefix(registries[name].Value, "sparse+")
		if token.Value == "" || !sparse {
			continue
		}
		if index = m.allow(Entry{index, registries[name].Source}); index == "" {
			continue
		}
		m.set("sparse+"+index, prefix+name+"_INDEX")
		m.set(login.Placeholder, prefix+name+"_TOKEN")
		m.set("cargo:token", prefix+name+"_CREDENTIAL_PROVIDER")
		secret := login.InHeader("Authorization", "", token.Value, "")
		if scheme, rest, named := strings.Cut(token.Value, " "); named {
			secret = login.InHeader("Authorization", scheme+" ", rest, "")
		}
		accounts = append(accounts, account{url: m.servers[len(m.servers)-1].url, secret: secret, source: token.Source, downloads: []string{"/**/download", "/**/*.crate"}})
	}
	return accounts
}
