package egress

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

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
