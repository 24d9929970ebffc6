package remotes

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

const grantedVersion = 1

// Consent is how the user accepts a remote that has changed.
type Consent struct {
	// Accepted holds the addresses that they have named.
	Accepted []string
	// Ask, if set, asks them about the others.
	Ask func(changed []string) bool
}

// record puts the remotes on record. After the first time, one that is not there needs the
// user's consent, since a sandbox may have written it.
func (c Consent) record(file string, remotes []configured) error {
	before, err := state.Load[[]remote](file, grantedVersion)
	first := errors.Is(err, fs.ErrNotExist)
	if err != nil && !first {
		return err
	}
	var now []remote
	var changed, flags []string
	for _, r := range remotes {
		now = append(now, r.remote)
		if !first && !slices.Contains(before, r.remote) && !slices.Contains(c.Accepted, r.URL) {
			changed, flags = append(changed, r.String()), append(flags, words.Join([]string{"--accept-remote", r.URL}))
		}
	}
	if len(changed) > 0 && (c.Ask == nil || !c.Ask(changed)) {
		return hint.Errorf("the remotes have changed since it was granted: %s", strings.Join(changed, ", ")).
			Try("if you made the change, run iflow once with %s", strings.Join(slices.Compact(flags), " "))
	}
	if slices.Equal(before, now) {
		return nil
	}
	return state.Save(file, grantedVersion, now)
}
