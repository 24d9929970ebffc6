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

// grant puts the remotes on record. After the first time, one that is not there needs the
// user's consent, since a sandbox may have written it.
func grant(config Config, remotes []configured) error {
	file := config.Project.Record("remotes.json")
	before, err := state.Load[[]Remote](file, grantedVersion)
	first := errors.Is(err, fs.ErrNotExist)
	if err != nil && !first {
		return err
	}
	var now, changed []Remote
	for _, r := range remotes {
		now = append(now, r.Remote)
		if !first && !slices.Contains(before, r.Remote) && !slices.Contains(config.Accepted, r.URL) {
			changed = append(changed, r.Remote)
		}
	}
	if len(changed) > 0 && (config.Confirm == nil || !config.Confirm(changed)) {
		return notAccepted(changed)
	}
	if slices.Equal(before, now) {
		return nil
	}
	return state.Save(file, grantedVersion, now)
}

func notAccepted(changed []Remote) error {
	var lines, flags []string
	for _, r := range changed {
		lines, flags = append(lines, r.String()), append(flags, words.Join([]string{"--accept-remote", r.URL}))
	}
	return hint.Errorf("the remotes have changed since it was granted: %s", strings.Join(lines, ", ")).
		Try("if you made the change, run iflow once with %s", strings.Join(slices.Compact(flags), " "))
}
