package egress

import (
	"cmp"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/link"
)

type cargoSource struct {
	ReplaceWith string `toml:"replace-with,omitempty"`
	Registry    string `toml:"registry,omitempty"`
	Index       string `toml:"index,omitempty"`
	Token       string `toml:"token,omitempty"`
}

type cargoConfig struct {
	Source     map[string]cargoSource `toml:"source"`
	Registries map[string]cargoSource `toml:"registries,omitempty"`
}

// cargoFiles reads some of those in Cargo's folder, and yields each with its path.
func cargoFiles(h host, names ...string) iter.Seq2[string, cargoConfig] {
	return func(yield func(string, cargoConfig) bool) {
		for _, name := range names {
			var config cargoConfig
			path := filepath.Join(cmp.Or(h.first("CARGO_HOME").Value, h.inHome(".cargo")), name)
			if toml.Unmarshal(h.read(path), &config) == nil && !yield(path, config) {
				return
			}
		}
	}
}

func cratesMirrors(h host, m *mirrors) {
	for path, config := range cargoFiles(h, "config", "config.toml") {
		name := config.Source["crates-io"].ReplaceWith
		index := cmp.Or(config.Source[name].Registry, config.Registries[name].Index)
		address := strings.TrimPrefix(index, "sparse+")
		protocol := strings.TrimSuffix(index, address)
		if address = m.allow(Entry{address, path}); address != "" {
			// Cargo has no variable for this.
			content, _ := toml.Marshal(cargoConfig{Source: map[string]cargoSource{
				"crates-io": {ReplaceWith: "mirror"},
				"mirror":    {Registry: protocol + address},
			}})
			m.files = append(m.files, link.File{Name: ".cargo/config.toml", Content: content})
			return
		}
	}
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
