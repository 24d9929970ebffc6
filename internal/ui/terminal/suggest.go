package terminal

import (
	"context"
	"strings"

	"iflow/internal/host/task"
	"iflow/internal/ui/terminal/screen"
)

// Suggest implements [screen.Driver].
func (a *app) Suggest(ctx context.Context, before string) (list []screen.Suggestion) {
	if typed, start, found := task.MentionAtEnd(before); found {
		if index := a.files.Load(); index != nil {
			for _, path := range index.search(ctx, start) {
				list = append(list, screen.Suggestion{Text: task.Mention(path), Typed: typed})
			}
		}
		return list
	}
	if !isCommand(before) {
		return nil
	}
	word, typed, hasArgs := strings.Cut(before, " ")
	exact, _, found := a.commandIn(word)
	if hasArgs {
		for sub := range strings.FieldsSeq(exact.words) {
			if strings.HasPrefix(sub, typed) {
				list = append(list, screen.Suggestion{Text: sub + " ", Typed: typed})
			}
		}
		return list
	}
	if found {
		list = append(list, screen.Suggestion{Text: word + " ", Typed: word, Detail: exact.about})
	}
	for _, c := range a.commands() {
		if name := "/" + c.name(); strings.HasPrefix(name, word) && name != word {
			list = append(list, screen.Suggestion{Text: name + " ", Typed: word, Detail: c.about})
		}
	}
	return append(list, a.suggestPrompts(ctx, word)...)
}
