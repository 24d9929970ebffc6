// Package layering holds the test of which packages may import which.
package layering

import (
	"os/exec"
	"strings"
	"testing"
)

// hostOnly holds the key, the user's settings or the means to start a sandbox.
var hostOnly = []string{
	"iflow/internal/host/model", "iflow/internal/host/config", "iflow/internal/host/project/trust", "iflow/internal/host/session",
	"iflow/internal/host/addons/toolbox", "iflow/internal/host/addons/mcp", "iflow/internal/host/addons/websearch",
	"iflow/internal/host/policy", "iflow/internal/host/egress", "iflow/internal/host/sandbox", "iflow/runner", "iflow/images", "iflow/checkpoint",
}

var interfaces = []string{"github.com/spf13/cobra", "charm.land/", "iflow/internal/ui/headless", "iflow/internal/ui/terminal"}

func TestImports(t *testing.T) {
	for _, rule := range []struct {
		packages, needs string
		never           [][]string
	}{
		{"iflow/agent/...", "iflow/internal/shared/chat", [][]string{hostOnly, interfaces, {"iflow/internal/shared/link"}}},
		{"iflow/cmd/iflow-guest", "iflow/agent", [][]string{hostOnly, interfaces}},
		{"iflow/runner/...", "iflow/mounts", [][]string{interfaces, {"iflow/agent", "iflow/internal/host/model", "iflow/internal/host/config"}}},
		{"iflow/mounts", "iflow/internal/host/workspace/secrets", [][]string{hostOnly, interfaces}},
		{"iflow/profiles", "embed", [][]string{hostOnly, interfaces}},
		{"iflow/internal/host/session", "iflow/internal/host/model", [][]string{interfaces, {"iflow/runner"}}},
		{"iflow/cmd/iflow", "iflow/runner", [][]string{{"iflow/hack/"}}},
	} {
		out, err := exec.Command("go", "list", "-deps", rule.packages).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", rule.packages, err)
		}
		imports := "\n" + string(out)
		if !strings.Contains(imports, "\n"+rule.needs+"\n") {
			t.Errorf("%s does not import %s, so this rule is out of date", rule.packages, rule.needs)
		}
		for _, group := range rule.never {
			for _, prefix := range group {
				if strings.Contains(imports, "\n"+prefix) {
					t.Errorf("%s imports %s", rule.packages, prefix)
				}
			}
		}
	}
}
