// Package wrap describes other vendors' agents, and says how to start one in a sandbox
// with the user's keys outside. An [Agent] is read from a small file: those of iflow's
// own are in the folder agents. Package inference serves its requests.
package wrap

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/wrap/inference"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
)

// Agent is the description of one. docs/wrap.md explains its fields.
type Agent struct {
	// Name is that of its file, and Origin is the user's file, or empty for one of iflow's.
	Name, Origin string `toml:"-"`
	// Text is the file's.
	Text string `toml:"-"`

	Version int    `toml:"version"`
	Title   string `toml:"title"`
	Program string `toml:"program"`
	Install string `toml:"install"`
	// Pass names the variables that it gets from the host.
	Pass []string `toml:"pass"`
	// Forget are the paths in the sandbox's home folder that are removed before it starts,
	// less the patterns of Keep.
	Forget []string `toml:"forget"`
	Keep   []string `toml:"keep"`
	Setup
	// WithoutFetching switches off its tools that have the vendor reach other servers.
	WithoutFetching Setup    `toml:"withoutFetching"`
	Vendors         []Vendor `toml:"vendor"`
}

// Setup is a part of what an agent is started with. Of two values for a variable or a file,
// the later part's counts.
type Setup struct {
	Args []string          `toml:"args"`
	Env  map[string]string `toml:"env"`
	// Files are by their names in the sandbox's home folder.
	Files map[string]string `toml:"files"`
}

// Vendor is a service that an agent can use. Its Setup applies if its key is set.
type Vendor struct {
	API string `toml:"api"`
	// These take the place of the API's own.
	Keys []string `toml:"keyVariables"`
	URLs []string `toml:"urlVariables"`
	URL  string   `toml:"url"`
	Setup
}

// The placeholders in a [Setup].
const (
	urlMark   = "{url}"
	tokenMark = "{token}"
	homeMark  = "{home}"
	dirMark   = "{quotedDir}"
)

// api returns the vendor's, with what the description changes in it.
func (v Vendor) api() (inference.API, bool) {
	for _, api := range inference.APIs() {
		if api.Name != v.API {
			continue
		}
		if v.URL != "" { // the usual variables are for the usual vendor
			api.URL, api.Keys, api.URLs = v.URL, nil, nil
		}
		if v.Keys != nil {
			api.Keys = v.Keys
		}
		if v.URLs != nil {
			api.URLs = v.URLs
		}
		return api, true
	}
	return inference.API{}, false
}

// KeyVariables returns those in which the agent's keys are looked for.
func (a *Agent) KeyVariables() (names []string) {
	for _, v := range a.Vendors {
		api, _ := v.api()
		names = append(names, api.Keys...)
	}
	return names
}

// FindVendors returns those of the agent's vendors for which the user has an API key.
// Its error is [config.ErrNoEndpoint] if there is none.
func (a *Agent) FindVendors(variable func(name string) string) (found []inference.Vendor, err error) {
	cause := "no key is set"
	for _, v := range a.Vendors {
		api, _ := v.api()
		for _, name := range api.Keys {
			key := strings.TrimSpace(variable(name))
			if inference.IsSubscription(key) {
				cause = name + " holds the token of a subscription, which iflow does not pass along"
			} else if key != "" {
				base, err := baseURL(api, variable)
				if err != nil {
					return nil, err
				}
				found = append(found, inference.Vendor{API: api, URL: base, Key: key, KeyVariable: name})
				break
			}
		}
	}
	if found == nil {
		return nil, hint.Errorf("%w for %s: %s", config.ErrNoEndpoint, a.Name, cause).
			Try("put an API key in %s; the agent's own sign-in is not used", strings.Join(a.KeyVariables(), " or "))
	}
	return found, nil
}

func baseURL(api inference.API, variable func(name string) string) (*url.URL, error) {
	for _, name := range api.URLs {
		if text := strings.TrimSpace(variable(name)); text != "" {
			base, err := parseURL(text)
			if err != nil {
				return nil, fmt.Errorf("%w: %s: %w", config.ErrInvalid, name, err)
			}
			return base, nil
		}
	}
	return parseURL(api.URL)
}

// parseURL does not quote the text, which may hold a password.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return nil, hint.Errorf("not the address of a server").Try("write it as in https://api.example.com/v1, with no password and no query")
	}
	return u, nil
}

// Forgets judges a name in the sandbox's home folder. Above is set for one that
// may have both what is forgotten and what is kept beneath it.
func (a *Agent) Forgets(name string) (forgotten, above bool) {
	for _, dir := range a.Forget {
		forgotten, above = forgotten || strings.HasPrefix(name+"/", dir+"/"), above || strings.HasPrefix(dir, name+"/")
	}
	for _, pattern := range a.Keep {
		if kept, _ := path.Match(pattern, name); kept { // the patterns have been checked
			return false, false
		}
	}
	for _, pattern := range a.Keep {
		for pattern = path.Dir(pattern); forgotten && pattern != "."; pattern = path.Dir(pattern) {
			if leads, _ := path.Match(pattern, name); leads {
				return false, true
			}
		}
	}
	return forgotten, above
}

// Run is what one run of an agent has to go with.
type Run struct {
	// Vendors are what [Agent.FindVendors] has found, and Server serves them.
	Vendors []inference.Vendor
	Server  *inference.Server
	// MayFetch leaves [Agent.WithoutFetching] out.
	MayFetch bool
	// Variable returns one of the host's, or nothing for one that holds a key.
	Variable func(name string) string
}

// Launch is how to start an agent.
type Launch struct {
	// Args go before the user's own.
	Args, Env []string
	Files     []link.File
}

// Launch fills the description in, for a sandbox with some home and working folders.
func (a *Agent) Launch(run Run, home, dir string) (l Launch) {
	env, files := map[string]string{}, map[string]string{}
	for _, name := range a.Pass {
		if value := run.Variable(name); value != "" {
			env[name] = value
		}
	}
	quotedDir, _ := json.Marshal(dir) // a string always encodes
	add := func(s Setup, url string) {
		fill := strings.NewReplacer(urlMark, url, tokenMark, run.Server.Token, homeMark, home, dirMark, string(quotedDir)).Replace
		for _, arg := range s.Args {
			l.Args = append(l.Args, fill(arg))
		}
		for name, value := range s.Env {
			env[name] = fill(value)
		}
		for name, content := range s.Files {
			files[name] = fill(content)
		}
	}
	add(a.Setup, "")
	for _, v := range a.Vendors {
		if i := slices.IndexFunc(run.Vendors, func(found inference.Vendor) bool { return found.API.Name == v.API }); i >= 0 {
			add(v.Setup, run.Server.URL(run.Vendors[i].API))
		}
	}
	if !run.MayFetch {
		add(a.WithoutFetching, "")
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		l.Env = append(l.Env, name+"="+env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		l.Files = append(l.Files, link.File{Name: name, Content: []byte(files[name])})
	}
	return l
}
