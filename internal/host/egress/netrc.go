package egress

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/untrusted"
)

// netrcEntry is one machine of the file in which Go, pip and uv look for passwords.
type netrcEntry struct{ machine, user, password, file string }

func (e netrcEntry) account(u *url.URL) account {
	return account{url: u, secret: login.Basic(e.user, e.password), source: e.file}
}

// netrc leaves out the default entry, which would fit any host.
func (h host) netrc() (entries []netrcEntry) {
	words := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)
	for _, path := range []string{h.first("NETRC").Value, h.inHome(".netrc"), h.inHome("_netrc")} {
		var key string
		var entry netrcEntry
		for line := range strings.Lines(untrusted.Text(h.read(path))) {
			for _, word := range words.FindAllString(line, -1) {
				if key == "" && strings.HasPrefix(word, "#") {
					break
				}
				switch value := unquoted(word); {
				case key == "" && (word == "machine" || word == "default"):
					entries, entry = append(entries, entry), netrcEntry{file: path}
				case key == "machine":
					entry.machine = value
				case key == "login":
					entry.user = value
				case key == "password":
					entry.password = value
				}
				if key != "" || word == "default" {
					word = ""
				}
				key = word
			}
		}
		entries = append(entries, entry)
	}
	return slices.DeleteFunc(entries, func(e netrcEntry) bool { return e.machine == "" || e.password == "" })
}

// unquoted reads a word of a netrc file as pip and curl do.
func unquoted(word string) string {
	if len(word) < 2 || word[0] != '"' || word[len(word)-1] != '"' {
		return word
	}
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(word[1 : len(word)-1])
}

// basicAccounts returns those of the servers that have a password in their URL or in the netrc file.
func (h host) basicAccounts(servers []server) (accounts []account) {
	entries := h.netrc()
	for _, s := range servers {
		password, _ := s.user.Password()
		switch i := slices.IndexFunc(entries, func(e netrcEntry) bool { return e.machine == s.url.Host || e.machine == s.url.Hostname() }); {
		case slices.ContainsFunc(accounts, func(known account) bool { return *known.url == *s.url }):
		case i >= 0 && password == "":
			accounts = append(accounts, entries[i].account(s.url))
		case s.user != nil:
			accounts = append(accounts, account{url: s.url, secret: login.Basic(s.user.Username(), password), source: s.source})
		}
	}
	return accounts
}
