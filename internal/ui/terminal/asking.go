package terminal

import (
	"context"
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/project"
	"iflow/internal/host/session"
	"iflow/internal/shared/link"
	"iflow/internal/ui/caution"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func prose(text string) render.Block {
	return func(_ *render.Theme, width int) []string { return render.Text(lipgloss.Style{}, text, width) }
}

// offer is a choice with what it stands for.
type offer[T any] struct {
	screen.Choice
	value T
}

func choice[T any](value T, label, detail string) offer[T] {
	return offer[T]{screen.Choice{Label: label, Detail: detail}, value}
}

// choose asks a question, and returns the value of the answer.
func choose[T any](ctx context.Context, a *app, q screen.Question, offers ...offer[T]) (value T, err error) {
	for _, o := range offers {
		q.Choices = append(q.Choices, o.Choice)
	}
	answer, err := a.screen.Ask(ctx, q)
	if err != nil {
		return value, err
	}
	return offers[answer.Index].value, nil
}

// confirm returns nil for yes, and treats no as a dismissal.
func (a *app) confirm(ctx context.Context, q screen.Question, yes, no string) error {
	agreed, err := choose(ctx, a, q, choice(true, yes, ""), choice(false, no, ""))
	if err == nil && !agreed {
		return screen.ErrDismissed
	}
	return err
}

// askText asks for a text that the person expects to be asked for.
func (a *app) askText(ctx context.Context, q screen.Question) (string, error) {
	q.Expected = true
	answer, err := a.screen.Ask(ctx, q)
	return answer.Text, err
}

// AllowHost implements [task.Person].
func (a *app) AllowHost(ctx context.Context, to link.Destination, pattern string) session.Choice {
	answer, err := choose(ctx, a, screen.Question{
		Title: "Allow a connection?",
		Body: func(t *render.Theme, width int) []string {
			return render.Verbatim(t.Bold, fmt.Sprintf("The sandbox wants to reach %s, port %d", render.Exact(to.Host), to.Port), width)
		},
		Notes: warnings(caution.Host),
	},
		choice(session.Once, "Allow once", ""),
		choice(session.ForRun, "Allow for this run", pattern),
		choice(session.Always, "Always allow in this project", pattern),
		choice(session.Refuse, "Refuse", "for the rest of this run"))
	if err != nil {
		return session.Refuse
	}
	return answer
}

// Grant implements [task.Person].
func (a *app) Grant(ctx context.Context, grant project.Grant) session.Choice {
	title, text, risk := caution.Grant(grant)
	return a.askToWiden(ctx, title, risk, text)
}

// Login implements [task.Person].
func (a *app) Login(ctx context.Context, name string, reach []string) session.Choice {
	return a.askToWiden(ctx, "Use a login?", caution.Login,
		append([]string{"A command seems to need your login " + name + ", which would sign these requests:"}, reach...)...)
}

// AcceptRemotes implements [task.Person].
func (a *app) AcceptRemotes(ctx context.Context, changed []string) bool {
	return a.confirm(ctx, screen.Question{Title: "Accept the changed remotes?",
		Body:  exactLines(append([]string{"These are new since you last granted the login @git:"}, changed...)),
		Notes: warnings(caution.Remotes),
	}, "Accept them", "Refuse") == nil
}

func exactLines(lines []string) render.Block {
	return func(t *render.Theme, width int) (body []string) {
		for _, line := range lines {
			body = append(body, render.Verbatim(t.Bold, render.ExactLine(line), width)...)
		}
		return body
	}
}

func (a *app) askToWiden(ctx context.Context, title, risk string, lines ...string) session.Choice {
	answer, err := choose(ctx, a, screen.Question{Title: title, Notes: warnings(risk), Body: exactLines(lines)},
		choice(session.ForRun, "Allow for this run", ""),
		choice(session.Always, "Always allow in this project", ""),
		choice(session.Refuse, "Refuse", "for the rest of this run"))
	if err != nil {
		return session.Refuse
	}
	return answer
}

// Interview puts a question of the model's. Its title is iflow's, so that it
// cannot pass for an approval.
func (a *app) Interview(ctx context.Context, inquiry session.Inquiry) (answer string, err error) {
	defer func() {
		if err != nil {
			a.interrupt()
		}
	}()
	q := screen.Question{Title: "The model asks", Body: describeInquiry(inquiry), Placeholder: inquiry.Placeholder, Several: inquiry.MultiSelect}
	if len(inquiry.Options) == 0 {
		written, err := a.screen.Ask(ctx, q)
		return written.Text, err
	}
	for _, option := range inquiry.Options {
		q.Choices = append(q.Choices, screen.Choice{Label: option.Label, Detail: option.Description})
	}
	q.Choices = append(q.Choices, screen.Choice{Label: "Something else"})
	given, err := a.screen.Ask(ctx, q)
	if err != nil {
		return "", err
	}
	if len(given.Picked) == 0 {
		given.Picked = []int{given.Index}
	}
	var parts []string
	for _, i := range given.Picked {
		part := q.Choices[i].Label
		if i == len(inquiry.Options) {
			part, err = a.askText(ctx, screen.Question{Title: q.Title, Body: q.Body, Placeholder: q.Placeholder})
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; "), err
}

// describeInquiry repeats the options in full if a line among the choices would cut one short.
func describeInquiry(inquiry session.Inquiry) render.Block {
	const marks = len("> 1. [x]   ")
	var rows []render.Row
	labels, details := 0, 0
	for _, option := range inquiry.Options {
		rows = append(rows, render.Row{Label: option.Label, Text: option.Description})
		labels, details = max(labels, lipgloss.Width(option.Label)), max(details, lipgloss.Width(option.Description))
	}
	return func(t *render.Theme, width int) []string {
		lines := render.Text(t.Bold, inquiry.Question, width-2)
		if inquiry.Header != "" {
			lines = append(render.Text(t.Muted, inquiry.Header, width-2), lines...)
		}
		if marks+labels+details > width {
			lines = append(lines, render.Rows(t, rows, width-2)...)
		}
		return render.Indent(t.Gutter(), lines)
	}
}

func warnings(texts ...string) render.Block {
	return func(t *render.Theme, width int) (lines []string) {
		for _, text := range texts {
			lines = append(lines, screen.Warning(text)(t, width)...)
		}
		return lines
	}
}
