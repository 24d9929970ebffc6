package egress

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"

	"iflow/internal/shared/link"
)

// A file that cannot be parsed counts as absent in all that follows: its own
// tool complains of it, and a refusal names the host that is missing.

// settings reads the given sections of INI files. Later ones prevail.
func (h host) settings(files []string, sections ...string) map[string]Entry {
	options := ini.LoadOptions{
		KeyValueDelimiters: "=", SkipUnrecognizableLines: true, SpaceBeforeInlineComment: true, AllowPythonMultilineValues: true,
	}
	found := map[string]Entry{}
	for _, path := range files {
		file, err := ini.LoadSources(options, h.read(path))
		if err != nil {
			continue
		}
		for _, section := range sections {
			for _, key := range file.Section(section).Keys() {
				found[key.Name()] = Entry{key.Value(), path}
			}
		}
	}
	return found
}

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

func goSetting(h host, name string) Entry {
	return cmp.Or(h.first(name), h.settings(append(h.inConfig("go/env"), h.first("GOENV").Value), ini.DefaultSection)[name])
}

func goMirrors(h host, m *mirrors) {
	get := func(name string) Entry { return goSetting(h, name) }

	// Each item ends in a separator that says when to go on to the next.
	var proxies strings.Builder
	for goproxy := get("GOPROXY"); goproxy.Value != ""; {
		item, separator := goproxy.Value, ""
		if i := strings.IndexAny(item, ",|"); i >= 0 {
			item, separator = item[:i], item[i:i+1]
		}
		goproxy.Value = goproxy.Value[len(item)+len(separator):]
		if item = strings.TrimSpace(item); item != "direct" && item != "off" {
			item = m.allow(Entry{withScheme(item), goproxy.Source})
		}
		if item != "" {
			proxies.WriteString(item + separator)
		}
	}
	m.set(strings.TrimRight(proxies.String(), ",|"), "GOPROXY")

	// This is "off", or NAME[+KEY] [URL].
	sumdb := get("GOSUMDB")
	key, address, _ := strings.Cut(sumdb.Value, " ")
	if name, _, _ := strings.Cut(key, "+"); address != "" {
		key += " " + m.allow(Entry{address, sumdb.Source})
	} else if name != "off" {
		m.allow(Entry{withScheme(name), sumdb.Source})
	}
	m.set(key, "GOSUMDB")
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB"} {
		m.set(get(name).Value, name)
	}
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}

func pypiMirrors(h host, m *mirrors) {
	files := slices.Concat([]string{h.inRoot("etc/pip.conf"), h.inHome(".pip/pip.conf")},
		h.inConfig("pip/pip.conf"), h.inConfig("pip/pip.ini"), []string{h.first("PIP_CONFIG_FILE").Value})
	settings := h.settings(files, "global", "install")
	get := func(key string) Entry {
		underscored := strings.ReplaceAll(key, "-", "_")
		return cmp.Or(h.first("PIP_"+strings.ToUpper(underscored)), settings[key], settings[underscored])
	}
	m.set(m.allow(get("index-url")), "PIP_INDEX_URL")
	m.set(m.allow(cmp.Or(h.first("UV_DEFAULT_INDEX", "UV_INDEX_URL"), get("index-url"))), "UV_DEFAULT_INDEX")
	handList := func(list Entry, variable string) {
		var addresses []string
		for address := range strings.FieldsSeq(list.Value) {
			addresses = append(addresses, m.allow(Entry{address, list.Source}))
		}
		m.set(strings.TrimSpace(strings.Join(addresses, " ")), variable)
	}
	handList(get("extra-index-url"), "PIP_EXTRA_INDEX_URL")
	handList(h.first("UV_EXTRA_INDEX_URL"), "UV_EXTRA_INDEX_URL")
	m.set(strings.Join(strings.Fields(get("trusted-host").Value), " "), "PIP_TRUSTED_HOST")
}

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

// aptMirrors hands nothing on, since the sandbox's sources belong to its image.
func aptMirrors(h host, m *mirrors) {
	for _, path := range append(list(h.inRoot("etc/apt/sources.list.d")), h.inRoot("etc/apt/sources.list")) {
		if ext := filepath.Ext(path); ext != ".list" && ext != ".sources" {
			continue
		}
		for line := range strings.Lines(string(h.read(path))) {
			line, _, _ = strings.Cut(line, "#")
			if fields := strings.Fields(line); len(fields) > 0 && slices.Contains([]string{"deb", "deb-src", "URIs:"}, fields[0]) {
				for _, field := range fields {
					m.allow(Entry{field, path})
				}
			}
		}
	}
}
