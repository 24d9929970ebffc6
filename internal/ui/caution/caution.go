// Package caution words what a person should beware of before they answer, for
// every front end that asks.
package caution

import (
	"fmt"
	"regexp"
	"slices"

	"iflow/internal/host/policy"
	"iflow/internal/host/project"
	"iflow/internal/host/project/trust"
	"iflow/internal/shared/chat"
)

// signs draw the eye to what deserves a second look. They decide nothing, so it
// does no harm that a command can be written to avoid them.
var signs = []struct {
	effect           chat.Effect
	pattern, warning string
}{
	{chat.Executes, `\b(rm|rmdir|shred|truncate)\s|\s-delete\b|\bgit\s+(clean|reset\s+--hard|restore)\b`, "It deletes files or changes."},
	{chat.Executes, `\b(curl|wget)\b.*\|\s*(sudo\s+)?(\w*sh|python3?|node)\b`, "It runs what it downloads."},
	{chat.Executes, `\b(sudo|chmod|chown)\s`, "It changes permissions, or asks for more."},
	{chat.Executes, `\b(npm|pnpm|yarn|pip3?|uv|cargo|gem|go|apt(-get)?|brew)\s+(install|add|get|i)\b|\b(npx|uvx)\s`, "It installs packages, which can run code of their own."},
	{chat.Executes, `\bgit\s+push\b|\b(npm|cargo)\s+publish\b|\bgh\s+(pr|release)\s+(create|merge)\b`, "It publishes, which /undo cannot take back."},
	{chat.Executes, `\.env\b|\.pem\b|\.ssh\b|\bid_(rsa|ed25519)\b|credentials`, "It names a file that may hold secrets."},
	{chat.Edits, `(^|/)(Makefile|package\.json|setup\.py|\.envrc|\.github/|\.vscode/|\.husky/)|\.sh$`, "Your own tools may run this file, outside the sandbox."},
}

// Risks returns the warnings that go with a call.
func Risks(call policy.Call, sandboxed bool) (found []string) {
	if !sandboxed && call.Effect == chat.Executes {
		found = append(found, "There is no sandbox: it can do whatever you can.")
	}
	subjects := append(call.Files(), call.Subject)
	for _, sign := range signs {
		if sign.effect == call.Effect && slices.ContainsFunc(subjects, regexp.MustCompile(sign.pattern).MatchString) {
			found = append(found, sign.warning)
		}
	}
	return found
}

// What to beware of in the questions about a host, a login, changed remotes and a folder's trust.
const (
	Host    = "Whatever the sandbox can read could be sent there."
	Login   = "The credential stays outside, but the sandbox and the model could see all the answers."
	Remotes = "An earlier run may have written them. They would get your credential or your ssh."
	Trust   = "A trusted folder can configure iflow. In any other, the project's settings are ignored, and changes are vetted before they reach it."
)

// Section is a list under a heading. Its items are not safe to show as they are.
type Section struct {
	Heading string
	Items   []string
}

// Folder returns what a person should see of a folder before they trust it.
func Folder(verdict trust.Verdict) []Section {
	return slices.DeleteFunc([]Section{
		{"Since it was last trusted:", verdict.Changes},
		{"What its files would do:", verdict.Snapshot.Grants},
		{"Its files for iflow:", verdict.Snapshot.Files()},
		{"Its skills and sub-agents that you have not accepted yet:", verdict.Waiting()},
	}, func(s Section) bool { return len(s.Items) == 0 })
}

// Grant describes what a sandbox is to be given. The text is not safe to show as it is.
func Grant(grant project.Grant) (title, text, risk string) {
	switch grant.Kind {
	case project.Publish:
		title, text, risk = "Publish a port?", "A server listens on port %s in the sandbox.", "Its pages would run in your browser, outside the sandbox."
	case project.Forward:
		title, text, risk = "Forward a port?", "A command seems to need port %s of this machine.", "The sandbox could do whatever the server there allows."
	case project.Mount:
		title, text, risk = "Share a path?", "A command seems to need %s", "The sandbox and the model could read all of it, secrets included."
	default:
		title, text, risk = "Show a hidden file?", "A command seems to need %s", "The sandbox and the model could read the secrets in it."
	}
	return title, fmt.Sprintf(text, grant.Value), risk
}
