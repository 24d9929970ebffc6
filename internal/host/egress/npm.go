package egress

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/link"
)

func npmSettings(h host) map[string]Entry {
	user := cmp.Or(h.first("npm_config_userconfig", "NPM_CONFIG_USERCONFIG").Value, h.inHome(".npmrc"))
	global := h.first("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG").Value
	settings := h.settings([]string{h.inRoot("etc/npmrc"), global, user}, ini.DefaultSection)
	if variable := h.first("npm_config_registry", "NPM_CONFIG_REGISTRY"); variable.Value != "" {
		settings["registry"] = variable
	}
	return settings
}

func npmMirrors(h host, m *mirrors) {
	settings := npmSettings(h)
	// A file, unlike a variable, leaves the last word to the project's .npmrc.
	var npmrc []byte
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if key != "registry" && (!strings.HasPrefix(key, "@") || !strings.HasSuffix(key, ":registry")) {
			continue
		}
		if address := m.allow(settings[key]); address != "" {
			npmrc = fmt.Appendf(npmrc, "%s=%s\n", key, address)
			if key == "registry" {
				m.set(strings.TrimSuffix(address, "/"), "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY")
			}
		}
	}
	if npmrc != nil {
		m.files = append(m.files, link.File{Name: ".config/iflow/npmrc", Content: npmrc, Variables: []string{"NPM_CONFIG_GLOBALCONFIG"}})
	}
}

func npmAccounts(h host, m *mirrors) (accounts []account) {
	npmMirrors(h, m)
	settings := npmSettings(h)
	// Of two for one registry the first is used, and npm takes a token before a password.
	keys := slices.Sorted(maps.Keys(settings))
	isToken := func(key string) bool { return strings.HasSuffix(key, ":_authToken") }
	tokens := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !isToken(key) })
	for _, key := range append(tokens, slices.DeleteFunc(keys, isToken)...) {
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
