package agent

import (
	_ "embed"
	"fmt"
	"runtime"
	"strings"

	"iflow/internal/chat"
)

//go:embed prompt.md
var instructions string

// systemPrompt puts what varies last, and holds nothing that changes during a
// session, such as the time, so that providers' prompt caches hit.
func systemPrompt(setting chat.Setting) string {
	facts := []string{
		fmt.Sprintf("The system is %s/%s.", runtime.GOOS, runtime.GOARCH),
		fmt.Sprintf("The working directory is %q. Relative paths start there.", setting.Dir),
	}
	for _, dir := range setting.OtherDirs {
		facts = append(facts, fmt.Sprintf("The workspace also includes %q.", dir))
	}
	if setting.Sandboxed {
		facts = append(facts, "Your tools run in a sandbox. Its limits are the user's choice: when one is in your way, do what you can within it and say what you would need.")
	} else {
		facts = append(facts, "There is no sandbox: commands act on the user's own machine, with the user's rights. Change nothing outside the workspace unless asked to.")
	}
	facts = append(facts, setting.Rules...)
	return instructions + "\n# Where you are\n\n- " + strings.Join(facts, "\n- ") + "\n"
}
