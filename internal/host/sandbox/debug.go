package sandbox

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/words"
	"iflow/runner"
)

func (b *Sandbox) debug(format string, args ...any) {
	if b.Config.Debug {
		fmt.Fprintln(b.Progress, "iflow: debug:", plain.Text(b.Config.Redact(fmt.Sprintf(format, args...))))
	}
}

// describeLaunch prints, when debugging, all that is about to be started.
func (b *Sandbox) describeLaunch(plan *runner.Plan, setup link.Setup) {
	if !b.Config.Debug {
		return
	}
	b.debug("provider: %s, because %s", plan.Provider.Name, plan.Choice)
	if plan.Image != "" {
		b.debug("image: %s", plan.Image)
	}
	for _, command := range plan.Commands() {
		shown := make([]string, len(command))
		for i, word := range command {
			shown[i] = redactVariable(word)
		}
		b.debug("launch: %s", words.Join(shown))
	}
	user := plan.Process.User
	b.debug("user: %s (%d:%d)", user.Username, user.UID, user.GID)
	for _, mount := range plan.Mounts {
		b.debug("mount: %s from %s, %s: %s", mount.Destination, mount.Source, access(mount), mount.Why)
	}
	for _, entry := range setup.Env {
		b.debug("env: %s", redactVariable(entry))
	}
}

var (
	secretVariable = regexp.MustCompile(`(?is)^((?:--env=|-e)?\w*(?:TOKEN|SECRET|PASS|KEY|AUTH|CRED|PRIVATE)\w*=).+`)
	urlPassword    = regexp.MustCompile(`://[^/\s]*@`)
)

// redactVariable hides the value of a NAME=value that looks like a secret, and
// the password in any URL.
func redactVariable(entry string) string {
	if !strings.HasPrefix(entry, "GIT_AUTHOR_") {
		entry = secretVariable.ReplaceAllString(entry, "${1}[redacted]")
	}
	return urlPassword.ReplaceAllString(entry, "://[redacted]@")
}

// stopwatch reports how long each step takes.
type stopwatch struct {
	last   time.Time
	report func(format string, args ...any)
}

func newStopwatch(report func(string, ...any)) *stopwatch { return &stopwatch{time.Now(), report} }

func (s *stopwatch) lap(step string) {
	now := time.Now()
	s.report("timing: %s took %v", step, now.Sub(s.last).Round(100*time.Microsecond))
	s.last = now
}
