package terminal

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"iflow/internal/host/project/transcript"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
	"iflow/internal/shared/words"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) clear(context.Context, string) error {
	a.task.Load().Clear()
	a.showConversation()
	a.note("This is a new conversation. /resume brings back the old one.")
	return nil
}

// showConversation replaces what the window shows with the conversation as it now is.
func (a *app) showConversation() {
	a.screen.Clear()
	a.replay()
}

func (a *app) replay() {
	messages := a.task.Load().Session.Messages()
	a.lastReply.Store(nil)
	for _, m := range messages {
		if m.Role == chat.Assistant {
			a.keepReply(m.Text)
		}
	}
	a.screen.Replay(messages)
}

// keepReply is for /copy, which cannot ask a session that is at work.
func (a *app) keepReply(text string) {
	if strings.TrimSpace(text) != "" {
		a.lastReply.Store(&text)
	}
}

func (a *app) compress(ctx context.Context, _ string) error {
	a.screen.Doing("Compressing")
	shorter, err := a.task.Load().Compress(ctx)
	if err == nil && !shorter {
		a.note("The conversation is too short to gain from a summary.")
	}
	return err
}

func (a *app) resume(ctx context.Context, name string) error {
	t := a.task.Load()
	if name == "" {
		list, err := a.saved()
		if len(list) == 0 {
			return err
		}
		var offers []offer[string]
		for _, info := range list {
			offers = append(offers, choice(info.ID, plain.Line(cmp.Or(info.Tag, info.Title), 50), task.Ago(info.Updated)))
		}
		if name, err = choose(ctx, a, screen.Question{Title: "Which conversation?", Expected: true}, offers...); err != nil {
			return err
		}
	}
	if err := t.Resume(name); err != nil {
		return err
	}
	a.showConversation()
	return a.proposeAgain(ctx)
}

func (a *app) saved() ([]transcript.Info, error) {
	list, err := a.task.Load().Conversations().List()
	if err == nil && len(list) == 0 {
		a.note("This project has no saved conversation.")
	}
	return list, err
}

func (a *app) chat(ctx context.Context, args string) error {
	t := a.task.Load()
	switch verb, name := words.First(args); {
	case verb == "" || verb == "list":
		list, err := a.saved()
		var rows []render.Row
		for i, info := range list {
			rows = append(rows, render.Row{Label: fmt.Sprintf("%d. %s", i+1, info.Tag), Text: info.Title + " (" + task.Ago(info.Updated) + ")"})
		}
		if rows != nil {
			a.screen.Print(screen.Table("Conversations", rows))
		}
		return err
	case verb == "resume" || verb == "load":
		return a.resume(ctx, name)
	case verb == "save" && name != "":
		if err := t.Conversations().Tag(name, t.Session.Messages()); err != nil {
			return err
		}
		a.note("Saved. /chat resume " + name + " brings it back.")
	case verb == "delete" && name != "":
		info, err := t.Conversations().Find(name)
		if err == nil {
			err = t.Conversations().Delete(info.ID)
		}
		if err != nil {
			return err
		}
		a.note("Deleted: " + info.Title)
	default:
		return notUnderstood("/chat", args, "list, save TAG, resume TAG or delete TAG")
	}
	return nil
}

func (a *app) copyReply(context.Context, string) error {
	reply := a.lastReply.Load()
	if reply == nil {
		return hint.Errorf("/copy: the model has not replied yet").Try("ask it something first")
	}
	a.screen.Copy(plain.Text(*reply))
	a.note("The reply went to the terminal's clipboard, if the terminal allows that (OSC 52).")
	return nil
}

func (a *app) initProject(ctx context.Context, _ string) error {
	return a.converse(ctx, "Study this project and write IFLOW.md in its root, or improve it if it exists. It is read by coding agents "+
		"before they work here, so keep it short and true: what the project is, the exact commands to build, test and lint it, "+
		"where things are, and the conventions that the code does not make obvious.")
}
