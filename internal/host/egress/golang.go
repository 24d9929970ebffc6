package egress

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"gopkg.in/ini.v1"

	"iflow/internal/host/egress/login"
)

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

func goAccounts(h host, m *mirrors) []account {
	goMirrors(h, m)
	accounts := h.basicAccounts(m.servers)
	// Go fetches private modules from their repositories, after asking each one's path where that is.
	routes := []login.Route{login.Reads, {Methods: []string{http.MethodPost}, Path: "/**/git-upload-pack"}}
	for pattern := range strings.SplitSeq(cmp.Or(goSetting(h, "GONOPROXY"), goSetting(h, "GOPRIVATE")).Value, ",") {
		hosts, prefix := fixedPart(strings.TrimSpace(pattern))
		for _, entry := range h.netrc() {
			// A lone star says how to fetch, and not that every login is for Go.
			if matches, _ := path.Match(hosts, entry.machine); !matches || hosts == "*" {
				continue
			}
			a := entry.account(&url.URL{Scheme: "https", Host: entry.machine, Path: prefix})
			a.routes = routes
			if accounts = append(accounts, a); prefix != "" {
				a.url = &url.URL{Scheme: "https", Host: entry.machine, Path: prefix + ".git"}
				accounts = append(accounts, a)
			}
		}
	}
	return accounts
}

// fixedPart splits a pattern of module paths into that of its host, and the folders before any wildcard.
func fixedPart(pattern string) (hosts, prefix string) {
	hosts, rest, _ := strings.Cut(pattern, "/")
	for segment := range strings.SplitSeq(rest, "/") {
		if segment == "" || strings.ContainsAny(segment, `*?[\`) {
			break
		}
		prefix += "/" + segment
	}
	return hosts, prefix
}
