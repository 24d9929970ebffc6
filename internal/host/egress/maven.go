package egress

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
)

// mavenSettings is as much of settings.xml as the sandbox may have.
type mavenSettings struct {
	XMLName  xml.Name       `xml:"settings"`
	Mirrors  []mavenMirror  `xml:"mirrors>mirror"`
	Profiles []mavenProfile `xml:"profiles>profile"`
	Active   []string       `xml:"activeProfiles>activeProfile"`
}

type mavenMirror struct {
	ID      string `xml:"id"`
	Of      string `xml:"mirrorOf"`
	URL     string `xml:"url"`
	Blocked bool   `xml:"blocked,omitempty"`
}

type mavenProfile struct {
	ID           string            `xml:"id"`
	ByDefault    bool              `xml:"activation>activeByDefault"`
	Repositories []mavenRepository `xml:"repositories>repository"`
	Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
}

type mavenRepository struct {
	ID        string `xml:"id"`
	URL       string `xml:"url"`
	Releases  *bool  `xml:"releases>enabled"`
	Snapshots *bool  `xml:"snapshots>enabled"`
}

// mavenServer stays on the host.
type mavenServer struct {
	ID       string `xml:"id"`
	User     string `xml:"username"`
	Password string `xml:"password"`
	Header   struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	} `xml:"configuration>httpHeaders>property"`
	source string
}

// readMaven joins the user's settings and the system's. Only the mirrors are added to m.
func readMaven(h host, m *mirrors) (kept mavenSettings, servers []mavenServer) {
	for _, path := range []string{h.inHome(".m2/settings.xml"), h.inRoot("etc/maven/settings.xml")} {
		var file struct {
			Mirrors  []mavenMirror  `xml:"mirrors>mirror"`
			Profiles []mavenProfile `xml:"profiles>profile"`
			Active   []string       `xml:"activeProfiles>activeProfile"`
			Servers  []mavenServer  `xml:"servers>server"`
		}
		decoder := xml.NewDecoder(bytes.NewReader(h.read(path)))
		if decoder.CharsetReader = charset.NewReaderLabel; decoder.Decode(&file) != nil {
			continue
		}
		for _, mirror := range slices.DeleteFunc(file.Mirrors, func(m mavenMirror) bool { return m.Blocked }) {
			if mirror.URL = m.allow(Entry{mirror.URL, path}); mirror.URL != "" {
				kept.Mirrors = append(kept.Mirrors, mirror)
			}
		}
		for _, profile := range file.Profiles {
			profile.Repositories, profile.Plugins = onTheWeb(profile.Repositories), onTheWeb(profile.Plugins)
			kept.Profiles = append(kept.Profiles, profile)
		}
		kept.Active = append(kept.Active, file.Active...)
		for _, server := range file.Servers {
			server.source = path
			servers = append(servers, server)
		}
	}
	return kept, servers
}

// onTheWeb returns the repositories that have a web address, without any password in that.
func onTheWeb(repositories []mavenRepository) (kept []mavenRepository) {
	for _, repository := range repositories {
		if repository.URL = new(mirrors).allow(Entry{Value: repository.URL}); repository.URL != "" {
			kept = append(kept, repository)
		}
	}
	return kept
}

func (s mavenSettings) file() link.File {
	content, _ := xml.MarshalIndent(s, "", "  ") // of strings and booleans
	return link.File{Name: ".m2/settings.xml", Content: content}
}

func mavenMirrors(h host, m *mirrors) {
	if settings, _ := readMaven(h, m); settings.Mirrors != nil {
		m.files = append(m.files, mavenSettings{Mirrors: settings.Mirrors}.file())
	}
}

func mavenAccounts(h host, m *mirrors) (accounts []account) {
	settings, servers := readMaven(h, m)
	add := func(id, address string) {
		i := slices.IndexFunc(servers, func(s mavenServer) bool { return s.ID == id })
		u, err := url.Parse(address)
		if i < 0 || err != nil || slices.ContainsFunc(accounts, func(known account) bool { return *known.url == *u }) {
			return
		}
		s := servers[i]
		user, userUnset := h.expand(strings.TrimSpace(s.User))
		password, unset := h.expand(strings.TrimSpace(cmp.Or(s.Header.Value, s.Password)))
		a := account{url: u, secret: login.Basic(user, password), source: s.source, broken: cmp.Or(unset, userUnset)}
		if s.Header.Name != "" {
			scheme := strings.LastIndex(password, " ") + 1
			a.secret = login.InHeader(strings.TrimSpace(s.Header.Name), password[:scheme], password[scheme:], "")
		} else if strings.HasPrefix(password, "{") && strings.HasSuffix(password, "}") {
			a.broken = hint.Errorf("the password of the server %q is encrypted", id).Try("write it as ${env.NAME}, and export that variable")
		}
		if password != "" || a.broken != nil {
			accounts = append(accounts, a)
		}
	}
	for _, mirror := range settings.Mirrors {
		add(mirror.ID, mirror.URL)
	}
	for _, profile := range settings.Profiles {
		for _, repository := range slices.Concat(profile.Repositories, profile.Plugins) {
			add(repository.ID, repository.URL)
		}
	}
	m.files = append(m.files, settings.file())
	return accounts
}
