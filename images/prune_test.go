//go:build unix

package images

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// scriptedPodman has two builds of one project. Its first argument is how often the list fails, in
// Podman's words for an image that is half added. The second is a command that describes the latest build.
const scriptedPodman = `#!/bin/sh
case "$*" in
images*)
	echo >> "$0.lists"
	[ "$(wc -l < "$0.lists")" -gt %d ] || { echo 'Error: locating item named "manifest": file does not exist' >&2; exit 125; }
	echo localhost/iflow-sandbox-a:old localhost/iflow-sandbox-a:new localhost/iflow-sandbox-a:gone ;;
*inspect*:gone) echo 'Error: image not known' >&2; exit 125 ;;
*inspect*:old) echo '[{"ID": "1"}]' ;;
*inspect*:new) echo '[{"ID": "2"}]' ;;
*inspect*) %s ;;
esac
`

func TestPruneWhilePodmansStoreChanges(t *testing.T) {
	const described, old = `echo '[{"ID": "2"}]'`, "localhost/iflow-sandbox-a:old"
	for name, c := range map[string]struct {
		failures int
		latest   string
		removed  []string
		problem  string
	}{
		"at rest":                  {0, described, []string{old}, ""},
		"an image is being added":  {2, described, []string{old}, ""},
		"an image is damaged":      {listTries, described, nil, "file does not exist"},
		"the latest is unreadable": {0, "echo 'Error: no answer' >&2; exit 125", nil, "no answer"},
	} {
		path := filepath.Join(t.TempDir(), "podman")
		if err := os.WriteFile(path, fmt.Appendf(nil, scriptedPodman, c.failures, c.latest), 0o700); err != nil {
			t.Fatal(err)
		}
		removed, err := Prune(t.Context(), Podman(path, os.Environ()), false)
		if !slices.Equal(removed, c.removed) || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s: got %q, %v", name, removed, err)
		}
	}
}
