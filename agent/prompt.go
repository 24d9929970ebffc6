package agent

import (
	_ "embed"
	"fmt"
	"runtime"
	"strings"

	"iflow/internal/shared/chat"
)

var (
	//go:embed prompt.md
	fullPrompt string
	//go:embed prompt_small.md
	smallPrompt string
)

// instructions returns the prompt that suits the model, with its blanks filled in.
func instructions(setting chat.Setting) string {
	prompt := fullPrompt
	if setting.Model.Small {
		prompt = smallPrompt
	}
	user := "The user may have walked away, so carry the task to its end without waiting for them."
	if setting.Attended {
		user = "The user is at the terminal. Carry the task to its end, and ask them only what you cannot find out or safely assume."
	}
	edit := "Change a file with `replace`. Copy `old_string` exactly from what you have read, with enough lines around it to be unique."
	if setting.Model.Patches {
		edit = "Change files with `apply_patch`. Copy the context and the removed lines exactly from what you have read."
	}
	return strings.NewReplacer("{user}", user, "{edit}", edit).Replace(prompt)
}

// systemPrompt puts what varies last, and holds nothing that changes during a
// session, such as the time, so that providers' prompt caches hit.
func systemPrompt(setting chat.Setting) string {
	facts := []string{
		fmt.Sprintf("The system is %s/%s.", runtime.GOOS, runtime.GOARCH),
		fmt.Sprintf("The working directory is %q. Relative paths start there.", setting.Dir),
	}
	if setting.Sandboxed {
		facts = append(facts, "Your tools run in a sandbox. Its limits are the user's choice: when one is in your way, do what you can within it and say what you would need.")
	} else {
		facts = append(facts, "There is no sandbox: commands act on the user's own machine, with the user's rights. Change nothing outside the workspace unless asked to.")
	}
	facts = append(facts, "The latest <rules> block from the user says what is allowed.")
	return instructions(setting) + "\n# Where you are\n\n- " + strings.Join(facts, "\n- ") + "\n"
}

// sandboxRules are the facts that a restart with other mounts would change.
func sandboxRules(setting chat.Setting) (rules []string) {
	for _, dir := range setting.OtherDirs {
		rules = append(rules, fmt.Sprintf("The workspace also includes %q.", dir))
	}
	return append(rules, setting.Rules...)
}
