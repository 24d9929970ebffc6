package session

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/model"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link"
)

// hooked adds hooks that answer with their own commands, and keeps what they read.
func hooked(t *testing.T, opts Options, answers map[string]string) (Options, *strings.Builder) {
	var read strings.Builder
	opts.Hooks = &hooks.Set{Session: func() string { return "id" }, Redact: strings.Clone, Tell: func(text string) { t.Error(text) },
		Exec: func(_ context.Context, c link.Command, stdio link.Stdio) (int, error) {
			_, _ = io.Copy(&read, stdio.In)
			_, err := io.WriteString(stdio.Out, c.Argv[len(c.Argv)-1])
			return 0, err
		}}
	for event, answer := range answers {
		hook, err := hooks.New(hooks.Definition{On: event, Name: "h", Command: answer})
		if err != nil {
			t.Fatal(err)
		}
		opts.Hooks.Hooks = append(opts.Hooks.Hooks, hook)
	}
	return opts, &read
}

func TestHooksAroundACall(t *testing.T) {
	for _, c := range []struct {
		opts                Options
		event, answer, want string
	}{
		{yolo, "BeforeTool", `{}`, "ok"},
		{Options{}, "BeforeTool", `{"decision":"allow"}`, "approval"},
		{yolo, "BeforeTool", `{"decision":"ask"}`, "approval is wanted"},
		{yolo, "AfterTool", `{"decision":"deny","reason":"secret"}`, `withheld. AfterTool hook "h": secret`},
		{yolo, "AfterTool", `{"hookSpecificOutput":{"additionalContext":"more"}}`, "ok\n\n[hook] more"},
	} {
		opts, _ := hooked(t, c.opts, map[string]string{c.event: c.answer})
		f := newFixture(opts, calling("a"))
		f.mustRun(t, "go", obedient)
		if got := f.lastRequest()[2].Text; !strings.Contains(got, c.want) {
			t.Errorf("%s %s: the model gets %q, want %q", c.event, c.answer, got, c.want)
		}
	}
}

func TestHookStopsTheWork(t *testing.T) {
	for _, event := range []string{"BeforeModel", "AfterModel", "BeforeTool", "AfterTool"} {
		opts, _ := hooked(t, yolo, map[string]string{event: `{"continue":false}`})
		f := newFixture(opts, calling("a"))
		if err := f.Run(t.Context(), "go", obedient); !errors.Is(err, hooks.ErrStopped) || len(f.requests) > 1 {
			t.Errorf("%s: error %v after %d requests", event, err, len(f.requests))
		}
		if err := wellFormed(f.Messages()); err != nil {
			t.Errorf("%s: %v", event, err)
		}
	}
}

func TestHookSpeaksForTheModel(t *testing.T) {
	for event, requests := range map[string]int{"BeforeModel": 0, "AfterModel": 1} {
		opts, _ := hooked(t, yolo, map[string]string{event: `{"hookSpecificOutput":{"llm_response":{"candidates":[{"content":{"parts":["other"]}}]}}}`})
		f := newFixture(opts)
		f.mustRun(t, "go", obedient)
		if said := eventsOf[Said](f); len(said) != 1 || said[0].Text != "other" || f.Messages()[1].Text != "other" || len(f.requests) != requests {
			t.Errorf("%s: said %v after %d requests", event, said, len(f.requests))
		}
	}
}

func TestHookChoosesTheTools(t *testing.T) {
	for config, want := range map[string]int{`{}`: 1, `{"allowedFunctionNames":["tool"]}`: 1, `{"allowedFunctionNames":["other"]}`: 0, `{"mode":"NONE"}`: 0} {
		opts, _ := hooked(t, yolo, map[string]string{"BeforeToolSelection": `{"hookSpecificOutput":{"toolConfig":` + config + `}}`})
		opts.Model = modelFunc(func(_ context.Context, req model.Request) (model.Response, error) {
			if len(req.Brief.Tools) != want {
				t.Errorf("%s: %d tools are offered, want %d", config, len(req.Brief.Tools), want)
			}
			return say("done"), nil
		})
		newFixture(opts).mustRun(t, "go", obedient)
	}
}

func TestHooksOfQuestionsAndCompression(t *testing.T) {
	opts, read := hooked(t, Options{}, map[string]string{"Notification": "{}", "PreCompress": "{}", "SessionStart": "REMINDER"})
	opts.Approver = func(context.Context, Question) (Answer, error) { return Answer{Choice: Once}, nil }
	f := newFixture(opts, rounds(12)...).withContext(10_000)
	f.mustRun(t, "go", answering(chat.Result{Text: filler(1000)}))
	for _, want := range []string{`"notification_type":"ToolPermission"`, `"trigger":"auto"`, `"source":"compress"`} {
		if !strings.Contains(read.String(), want) {
			t.Errorf("no hook read %s", want)
		}
	}
	if first := f.lastRequest()[0].Text; !strings.Contains(first, "REMINDER") {
		t.Errorf("the history begins %q", first)
	}
}
