package editor

import (
	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/lazy"
)

// replay sends a saved conversation as the updates that it would have caused.
func (f *feed) replay(messages []chat.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range messages {
		switch m.Role {
		case chat.User:
			if m.Text != "" { // or it only states the rules
				f.send(acp.UpdateUserMessageText(defuse(session.Typed(m.Text))))
			}
			for _, image := range m.Images {
				f.send(acp.UpdateUserMessage(imageBlock(image)))
			}
		case chat.Assistant:
			f.think(f.thought.next(m.Reasoning))
			f.say(m.Text)
			f.endReply()
			for _, raw := range m.Calls {
				c := f.startCall(caller{}, raw, "")
				c.diff = f.thread.askedFor(c.Call)
			}
		case chat.ToolRole:
			f.finishCall(callKey{id: m.CallID}, chat.Result{Text: m.Text, Images: m.Images, Failure: failureIn(m.Text)})
		}
	}
	for key := range f.calls {
		f.finishCall(key, chat.Result{Text: "The work was interrupted.", Failure: chat.Cancelled})
	}
}

// askedFor shows an edit by its arguments, since the file as it then was is not in the conversation.
func (th *thread) askedFor(call policy.Call) []acp.ToolCallContent {
	switch args := argumentsOf(call); call.Tool {
	case policy.ReplaceTool:
		return []acp.ToolCallContent{acp.ToolDiffContent(th.located(call.Subject), args.New, args.Old)}
	case policy.WriteTool:
		return []acp.ToolCallContent{acp.ToolDiffContent(th.located(call.Subject), args.Content)}
	case policy.PatchTool:
		return []acp.ToolCallContent{verbatim("diff", args.Input)}
	}
	return nil
}

var failed = lazy.Regexp(`^(Error: |The call was denied|The call did not run|The agent \S+ was stopped: |There is no tool named|\w+ was not run: |The work was interrupted|This call has no result)`)

// failureIn goes by a result's words, which are all that a conversation keeps of it.
func failureIn(text string) chat.Failure {
	if failed().MatchString(text) {
		return chat.Failed
	}
	return ""
}
