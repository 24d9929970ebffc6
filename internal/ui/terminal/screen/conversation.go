package screen

import (
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

const (
	// maxLiveBytes bounds what is laid out for each frame of a growing reply.
	maxLiveBytes = 16 << 10
	maxFolded    = 32
	maxReplayed  = 60
)

// conversation turns a session's events into blocks. It holds only what is unfinished.
type conversation struct {
	out *scrollback

	reply    string // the part that has not been printed
	begun    bool   // whether any has
	live     []string
	thought  []byte
	calls    []*toolCall
	task     string // the item of the to-do list that is in progress
	log      string // an unfinished line of progress
	folded   []render.Block
	compact  bool // whether the last block was of one line, which another such may follow closely
	prompted bool
}

func (c *conversation) print(block render.Block) {
	c.out.add(spaced(block))
	c.compact = false
}

func (c *conversation) printCompact(block render.Block) {
	if !c.compact {
		block = spaced(block)
	}
	c.out.add(block)
	c.compact = true
}

func (c *conversation) open(line string) {
	c.prompted = true
	c.print(entered(line))
}

func (c *conversation) show(event session.Event) {
	switch e := event.(type) {
	case session.Thought:
		c.thought = append(c.thought, e.Text...)
	case session.Said:
		c.endThought()
		c.reply += e.Text
	case session.Replied:
		c.endReply()
	case session.ToolStarted:
		c.calls = append(c.calls, &toolCall{Call: e.Call, subject: e.Subject})
	case session.ToolAllowed:
		c.call(e.Call.ID).allow(e)
	case session.ToolOutput:
		c.call(e.CallID).output = e.Tail
	case session.ToolFinished:
		c.endCall(c.call(e.Call.ID), e.Result)
	case session.Subagent:
		c.showSubagent(e)
	case session.Compressed:
		c.print(Note(fmt.Sprintf("The conversation was compressed from about %d to %d tokens.", e.Before, e.After)))
	case session.Progress:
		c.progress(e.Text)
	case session.Notice:
		if !strings.HasPrefix(e.Text, "denied: ") { // the call says so itself
			c.print(Warning(e.Text))
		}
	}
}

func (c *conversation) call(id string) *toolCall { return findCall(c.calls, id) }

func findCall(calls []*toolCall, id string) *toolCall {
	if i := slices.IndexFunc(calls, func(call *toolCall) bool { return call.ID == id }); i >= 0 {
		return calls[i]
	}
	return &toolCall{}
}

func (c *conversation) endCall(call *toolCall, result chat.Result) {
	c.calls = slices.DeleteFunc(c.calls, func(other *toolCall) bool { return other == call })
	call.result = result
	if todos := call.todos(); todos != nil {
		c.task = inProgress(todos)
	}
	c.printCall(call)
}

func (c *conversation) printCall(call *toolCall) {
	if call.brief() {
		c.printCompact(call.folded)
	} else {
		c.print(call.folded)
	}
	c.fold(call.whole)
}

func (c *conversation) endThought() {
	text := strings.TrimSpace(string(c.thought))
	if c.thought = nil; text == "" {
		return
	}
	c.print(func(t *render.Theme, width int) []string {
		const more = " (Ctrl+O)"
		return []string{t.Mark(t.Muted, "∴", "Reasoning") + t.Muted.Italic(true).Render(plain.Line(text, width-12-len(more))) + t.Muted.Render(more)}
	})
	c.fold(func(t *render.Theme, width int) []string {
		return render.Marked(t.Mark(t.Muted, "∴", "Reasoning"), t.Muted.Italic(true), text, width)
	})
}

func (c *conversation) endReply() {
	c.endThought()
	c.commit(len(c.reply))
	c.begun, c.live = false, nil
}

// commit prints the first n bytes of the reply.
func (c *conversation) commit(n int) {
	if text := c.reply[:n]; strings.TrimSpace(text) != "" {
		c.print(said(text, !c.begun))
		c.begun = true
	}
	c.reply = c.reply[n:]
}

// finish prints whatever the work has left unfinished.
func (c *conversation) finish() {
	c.endReply()
	c.calls, c.task = nil, ""
}

// refresh lays out the growing reply. Doing so once a frame keeps a fast model cheap.
func (c *conversation) refresh(t *render.Theme, width int) {
	c.commit(render.Settled(c.reply))
	switch {
	case t.Spoken || strings.TrimSpace(c.reply) == "":
		c.live = nil
	case len(c.reply) > maxLiveBytes:
		c.live = Listing(c.reply[len(c.reply)-maxLiveBytes:])(t, width)
	default:
		c.live = spaced(said(c.reply, !c.begun))(t, width)
	}
}

// fold keeps a block for [conversation.unfold], in place of those of earlier lines.
func (c *conversation) fold(block render.Block) {
	if c.prompted {
		c.folded, c.prompted = nil, false
	}
	c.folded = append(c.folded[max(0, len(c.folded)+1-maxFolded):], block)
}

func (c *conversation) unfold() {
	for _, block := range c.folded {
		c.print(block)
	}
	c.folded = nil
}

func (c *conversation) progress(text string) {
	c.log += text
	if end := strings.LastIndexByte(c.log, '\n'); end >= 0 {
		lines := c.log[:end]
		c.log = c.log[end+1:]
		c.printCompact(func(t *render.Theme, width int) []string {
			return render.Indent("  ", render.Verbatim(t.Muted, lines, width-2))
		})
	}
}

func (c *conversation) replay(messages []chat.Message) {
	if skipped := len(messages) - maxReplayed; skipped > 0 {
		c.print(Note("Not shown: " + render.Count(skipped, "earlier message") + "."))
		messages = messages[skipped:]
	}
	for _, m := range messages {
		switch m.Role {
		case chat.User:
			if m.Text != "" { // or it only states the rules
				c.open(session.Typed(m.Text))
			}
		case chat.Assistant:
			c.reply = m.Text
			c.endReply()
			for _, call := range m.Calls {
				understood, _ := policy.Understand(call) // if not, it has no subject
				c.show(session.ToolStarted{Call: call, Subject: understood.Subject})
			}
		case chat.ToolRole:
			call := c.call(m.CallID)
			call.replayed = true
			c.endCall(call, chat.Result{Text: m.Text})
		}
	}
	c.finish()
}

func (c *conversation) doing() string {
	if len(c.thought) > 0 {
		return "Thinking"
	}
	return c.task
}

func (c *conversation) view(t *render.Theme, width int) []string {
	lines := slices.Clone(c.live)
	if len(c.thought) > 0 && !t.Spoken {
		latest := render.Text(t.Muted.Italic(true), string(c.thought[max(0, len(c.thought)-4*width):]), width-2)
		lines = append(append(lines, ""), render.Indent("  ", render.Tail(latest, 2))...)
	}
	if len(c.calls) > 0 {
		lines = append(lines, "")
	}
	for _, call := range c.calls {
		lines = append(lines, call.running(t, width)...)
	}
	return lines
}
