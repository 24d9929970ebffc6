package editor

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"iflow/internal/host/session"
	"iflow/internal/shared/plain"
)

// feed turns a task's events into a session's updates.
//
// Several editors drop what comes while no prompt is open. So between turns it keeps
// the warnings, and questions wait for the next one.
type feed struct {
	thread *thread

	mu sync.Mutex
	// begun is closed during a turn.
	begun   chan struct{}
	inTurn  bool
	waiting []string

	said, thought defuser
	// calls are those that have not finished, and latest is the last to have started.
	calls  map[callKey]*toolCall
	latest callKey

	progress   string
	progressID acp.ToolCallId
}

func newFeed(th *thread) *feed {
	return &feed{thread: th, begun: make(chan struct{}), calls: map[callKey]*toolCall{}}
}

func newCallID() acp.ToolCallId { return acp.ToolCallId(uuid.NewString()) }

func (f *feed) beginTurn() (end func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inTurn, f.said.prose, f.thought.prose = true, false, false
	close(f.begun)
	for _, text := range f.waiting {
		f.aside(text)
	}
	f.waiting = nil
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.endProgress()
		f.endReply()
		f.inTurn, f.begun = false, make(chan struct{})
	}
}

func (f *feed) isInTurn() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.inTurn
}

func (f *feed) awaitTurn(ctx context.Context) error {
	f.mu.Lock()
	begun := f.begun
	f.mu.Unlock()
	select {
	case <-begun:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (f *feed) show(event session.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if e, is := event.(session.Progress); is {
		f.showProgress(e.Text)
		return
	}
	f.endProgress()
	switch e := event.(type) {
	case session.Said:
		f.say(e.Text)
	case session.Thought:
		f.think(f.thought.next(e.Text))
	case session.Replied:
		f.endReply()
	case session.Notice:
		f.thread.server.logWarning(e.Text)
		f.tell("**iflow:**\n" + fenced("", e.Text))
	case session.Compressed:
		f.tell(fmt.Sprintf("**iflow:** The conversation was shortened from about %d tokens to %d.", e.Before, e.After))
	case session.Subagent: // its words are in the result of its call
		f.showCall(caller{e.CallID, e.Name}, e.Event)
	default:
		f.showCall(caller{}, event)
	}
}

func (f *feed) send(update acp.SessionUpdate) {
	// After another kind of update, an editor may begin a new message.
	f.said.prose, f.thought.prose = f.said.prose && update.AgentMessageChunk != nil, f.thought.prose && update.AgentThoughtChunk != nil
	f.thread.send(update)
}

// say adds to the message. All of that passes one defuser, since the editor joins its parts.
func (f *feed) say(text string) {
	if text = f.said.next(text); text != "" {
		f.send(acp.UpdateAgentMessageText(text))
	}
}

func (f *feed) think(text string) {
	if text != "" {
		f.send(acp.UpdateAgentThoughtText(text))
	}
}

func (f *feed) endReply() {
	if f.thought.held != "" {
		f.think(f.thought.next("\n"))
	}
	if f.said.held != "" {
		f.say("\n")
	}
}

// note says something of iflow's own, in Markdown.
func (f *feed) note(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endProgress()
	f.tell(text)
}

func (f *feed) report(lines ...string) {
	if len(lines) > 0 {
		f.note("**iflow:**\n" + fenced("", strings.Join(lines, "\n")))
	}
}

func (f *feed) tell(text string) {
	const maxWaiting = 100 // the log has them all
	if f.inTurn {
		f.aside(text)
	} else if len(f.waiting) < maxWaiting {
		f.waiting = append(f.waiting, text)
	}
}

func (f *feed) aside(text string) {
	if f.said.last != '\n' && f.said.last != 0 {
		text = "\n\n" + text
	}
	f.say(text + "\n\n")
}

// showProgress shows a pull, a build or a long wait as a call.
func (f *feed) showProgress(text string) {
	const shownBytes = 1 << 10
	fmt.Fprint(f.thread.server.Log, plain.Text(text))
	if !f.inTurn {
		return
	}
	if f.progressID == "" {
		f.progressID, f.progress = newCallID(), ""
		f.send(acp.StartToolCall(f.progressID, "Waiting for iflow", acp.WithStartKind(acp.ToolKindOther), acp.WithStartStatus(acp.ToolCallStatusInProgress)))
	}
	f.progress += text
	f.progress = f.progress[max(0, len(f.progress)-shownBytes):]
	f.send(acp.UpdateToolCall(f.progressID, acp.WithUpdateContent([]acp.ToolCallContent{verbatim("", f.progress)})))
}

func (f *feed) endProgress() {
	if f.progressID != "" {
		f.send(acp.UpdateToolCall(f.progressID, acp.WithUpdateStatus(acp.ToolCallStatusCompleted)))
		f.progressID = ""
	}
}
