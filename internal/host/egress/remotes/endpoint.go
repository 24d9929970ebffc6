package remotes

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/lazy"
)

// endpoint is one repository on a server, which several remotes may name.
type endpoint struct {
	address address
	remotes []configured
	// served is where git in the sandbox finds it.
	served *url.URL
	// credential is nil over ssh, and where the user has none.
	credential *login.Credential
	mirror     *mirror
}

// name is that of its first remote.
func (e *endpoint) name() string { return e.remotes[0].Name }

func endpointsOf(remotes []configured) (all []*endpoint) {
	taken := map[string]bool{}
	for _, r := range remotes {
		i := slices.IndexFunc(all, func(e *endpoint) bool { return e.address.String() == r.URL })
		if i < 0 {
			i, all = len(all), append(all, &endpoint{address: r.address})
		}
		all[i].remotes, taken[strings.ToLower(r.URL)] = append(all[i].remotes, r), true
	}
	for _, e := range all {
		if e.address.web != nil {
			e.served = e.address.public()
			continue
		}
		// Programs such as gh tell the repository by its address, so that is kept if it can be.
		e.served = &url.URL{Scheme: "https", Host: e.address.ssh.host, Path: "/" + strings.Trim(e.address.ssh.path, "/")}
		if !ordinaryURL().MatchString(e.served.String()) || strings.HasSuffix(e.served.Host, ".localhost") || taken[strings.ToLower(e.served.String())] {
			e.served = &url.URL{Scheme: "https", Host: "ssh.iflow.invalid", Path: "/" + e.address.digest() + ".git"}
		}
		taken[strings.ToLower(e.served.String())] = true
	}
	return all
}

var ordinaryURL = lazy.Regexp(`^https://([a-z0-9]+(-+[a-z0-9]+)*\.)+[a-z]+(/\.?[\w~][\w.~-]*)+$`)

func (a address) digest() string {
	sum := sha256.Sum256([]byte(a.String()))
	return hex.EncodeToString(sum[:12])
}

// sandboxEnv points git in the sandbox at the endpoints. It uses the variable of "git -c",
// since a file would outlast the run, and package usergit has the numbered variables.
func sandboxEnv(endpoints []*endpoint) []string {
	// LFS would ask for the locks before each push, which takes the right to write.
	settings := []string{"lfs.locksverify=false"}
	for _, e := range endpoints {
		for _, r := range e.remotes {
			name := "insteadOf"
			if r.Push && !r.explicit {
				name = "pushInsteadOf"
			}
			settings = append(settings, "url."+strings.ReplaceAll(e.served.String(), "=", "%3D")+"."+name+"="+r.written)
		}
	}
	for i, setting := range settings {
		settings[i] = "'" + strings.ReplaceAll(setting, "'", `'\''`) + "'"
	}
	return []string{"GIT_CONFIG_PARAMETERS=" + strings.Join(settings, " ")}
}
