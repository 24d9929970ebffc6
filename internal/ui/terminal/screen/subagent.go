package screen

import (
	"slices"

	"iflow/internal/host/session"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

// errand is the work of the sub-agent that a call has started.
type errand struct {
	calls []*toolCall // those that are running
	last  *toolCall
	count int
}

// showSubagent keeps a sub-agent's reads out of the conversation, and prints what it changes or runs.
func (c *conversation) showSubagent(e session.Subagent) {
	work := &c.call(e.CallID).errand
	switch inner := e.Event.(type) {
	case session.ToolStarted:
		work.last = &toolCall{Call: inner.Call, subject: inner.Subject, agent: e.Name}
		work.calls, work.count = append(work.calls, work.last), work.count+1
	case session.ToolAllowed:
		findCall(work.calls, inner.Call.ID).allow(inner)
	case session.ToolOutput:
		findCall(work.calls, inner.CallID).output = inner.Tail
	case session.ToolFinished:
		call := findCall(work.calls, inner.Call.ID)
		work.calls, call.output = slices.DeleteFunc(work.calls, func(other *toolCall) bool { return other == call }), ""
		if call.result = inner.Result; !call.onlyRead() {
			c.printCall(call)
		}
	}
}

// view says what the sub-agent is doing, or else what it did last.
func (e errand) view(t *render.Theme, width int) []string {
	switch {
	case t.Spoken || e.last == nil:
		return nil
	case len(e.calls) > 0 && e.calls[0].output != "":
		return render.Indent("  ", e.calls[0].running(t, width-2))
	}
	return []string{t.Muted.Render("  └ " + plain.Line(render.Count(e.count, "call")+" · "+e.last.verb()+" "+e.last.subject, width-4))}
}
