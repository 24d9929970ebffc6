package remotes

import (
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/userenv/usergit"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/lazy"
)

// remote is one address of a named remote. It is stored.
type remote struct {
	Name string `json:"name"`
	// URL holds no credential.
	URL string `json:"url"`
	// Push is set if git pushes there, and otherwise git fetches from there.
	Push bool `json:"push"`
}

func (r remote) String() string {
	if r.Push {
		return fmt.Sprintf("%q pushes to %s", r.Name, r.URL)
	}
	return fmt.Sprintf("%q fetches from %s", r.Name, r.URL)
}

// configured is a remote as it was found.
type configured struct {
	remote
	address address
	// written is the address that git in the sandbox reads, and explicit is set if that is a pushurl.
	written  string
	explicit bool
}

// maxRemotes bounds the runs of the user's helper.
const maxRemotes = 64

// list returns the repository's remotes as git would rewrite them, and why others are not followed.
func list(scopes usergit.Scopes) (remotes []configured, passedOver []string) {
	local := slices.Clone(scopes.Repository)
	hasPushURL := map[string]bool{}
	for i, e := range local {
		local[i].Subsection, local[i].Value = withoutPassword(e.Subsection), withoutPassword(e.Value)
		hasPushURL[e.Subsection] = hasPushURL[e.Subsection] || e.Key() == "remote.*.pushurl"
	}
	all := slices.Concat(scopes.User, local)
	for _, e := range local {
		explicit := e.Key() == "remote.*.pushurl"
		if e.Key() != "remote.*.url" && !explicit {
			continue
		}
		var failure error
		add := func(raw string, push bool) {
			to, err := parseAddress(raw)
			if len(remotes) >= 2*maxRemotes {
				err = fmt.Errorf("there are more than %d", maxRemotes)
			}
			if err != nil {
				failure = fmt.Errorf("an address of the remote %q is not followed: %w", e.Subsection, err)
				return
			}
			remotes = append(remotes, configured{remote{e.Subsection, to.String(), push}, to, string(gitdir.Scrubbed([]byte(e.Value))), explicit})
		}
		raw, _ := rewrite(all, "url.*.insteadof", e.Value)
		add(raw, explicit)
		if !hasPushURL[e.Subsection] {
			if rewritten, ok := rewrite(all, "url.*.pushinsteadof", e.Value); ok {
				raw = rewritten
			}
			add(raw, true)
		}
		if failure != nil && len(passedOver) < maxRemotes {
			passedOver = append(passedOver, failure.Error())
		}
	}
	return remotes, passedOver
}

var passwordInURL = lazy.Regexp(`^(https?://)[^/]*:[^/]*@`)

// withoutPassword is for the repository's own addresses, since a login takes nothing from
// a project. A user name alone stays: it tells the helper which account is meant.
func withoutPassword(raw string) string { return passwordInURL().ReplaceAllString(raw, "$1") }

// rewrite applies the longest of the prefixes under a key, as git does.
func rewrite(config gitdir.Config, key, raw string) (rewritten string, ok bool) {
	rewritten, longest := raw, -1
	for _, e := range config {
		if rest, has := strings.CutPrefix(raw, e.Value); has && e.Key() == key && len(e.Value) > longest {
			rewritten, longest = e.Subsection+rest, len(e.Value)
		}
	}
	return rewritten, longest >= 0
}
