package editor

// This file is the questions about what the sandbox and the project may do.

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/config"
	"iflow/internal/host/project"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/shared/link"
	"iflow/internal/ui/caution"
)

func warning(heading, risk string, lines ...string) question {
	return question{title: title(heading), content: []acp.ToolCallContent{listed(lines...), prose(risk)}}
}

// AllowHost implements [task.Person].
func (th *thread) AllowHost(ctx context.Context, to link.Destination, pattern string) session.Choice {
	q := warning(fmt.Sprintf("Allow a connection to %s, port %d?", to.Host, to.Port), caution.Host,
		fmt.Sprintf("The sandbox wants to reach %s, port %d", to.Host, to.Port))
	return th.askToWiden(ctx, q, ": "+pattern, choice(session.Once, "once", allowOnce, "Allow once"))
}

// Grant implements [task.Person].
func (th *thread) Grant(ctx context.Context, grant project.Grant) session.Choice {
	heading, text, risk := caution.Grant(grant)
	return th.askToWiden(ctx, warning(heading+" "+text, risk, text), "")
}

// Login implements [task.Person].
func (th *thread) Login(ctx context.Context, name string, reach []string) session.Choice {
	return th.askToWiden(ctx, warning("Use your login "+name+"?", caution.Login,
		append([]string{"A command seems to need it. It would sign these requests:"}, reach...)...), "")
}

// askToWiden offers the lasting answers, for what they cover, after any others.
func (th *thread) askToWiden(ctx context.Context, q question, covered string, others ...offer[session.Choice]) session.Choice {
	// The narrowest answer is always of the kind "once", for the clients that choose by kind.
	narrowest := allowAlways
	if others == nil {
		narrowest = allowOnce
	}
	answer, err := ask(ctx, th, q, append(others,
		choice(session.ForRun, "session", narrowest, "Allow for this session"+covered),
		choice(session.Always, "always", allowAlways, "Always allow in this project"+covered),
		choice(session.Refuse, "refuse", rejectOnce, "Refuse for this session"))...)
	th.unanswered(err)
	return answer
}

// AcceptRemotes implements [task.Person].
func (th *thread) AcceptRemotes(ctx context.Context, changed []string) bool {
	accepted, err := th.confirm(ctx, warning("Accept the changed git remotes?", caution.Remotes,
		append([]string{"These are new since you last granted the login @git:"}, changed...)...), "Accept them", "Refuse")
	th.unanswered(err)
	return accepted
}

// errNotNow is the answer that leaves a folder's trust as it is.
var errNotNow = errors.New("the question of trust was put off")

// Trust implements [task.Person].
func (th *thread) Trust(ctx context.Context, cfg *config.Config) (decided trust.Choice, err error) {
	lines := []string{cfg.Dir}
	for _, section := range caution.Folder(cfg.Trust) {
		lines = append(lines, "", section.Heading)
		for _, item := range section.Items {
			lines = append(lines, "- "+item)
		}
	}
	unchanged := "Go on without trusting it"
	if cfg.Trust.Level == trust.Trusted {
		unchanged = "Leave it trusted"
	}
	// No decision is of the kind "once", so a client that approves whatever it can leaves the folder untrusted.
	answer, err := ask(ctx, th, warning("Trust the folder "+cfg.Dir+" always, or go on this once without deciding?",
		caution.Trust, lines...),
		choice[*trust.Choice](nil, "later", allowOnce, unchanged),
		choice(new(trust.Folder), "folder", allowAlways, "Trust this folder"),
		choice(new(trust.Refuse), "never", rejectAlways, "Never trust it"))
	if err != nil || answer == nil {
		return decided, cmp.Or(err, errNotNow)
	}
	return *answer, nil
}
