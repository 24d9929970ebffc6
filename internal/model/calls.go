package model

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"iflow/internal/chat"
)

// callList assembles tool calls from their deltas, which may be interleaved.
type callList []*partialCall

type partialCall struct {
	chat.Call
	index *int
	args  strings.Builder
}

// add takes in a delta and returns how many bytes that added.
func (l *callList) add(d callDelta) int {
	call := l.find(d)
	if call == nil {
		call = &partialCall{index: d.Index}
		*l = append(*l, call)
	}
	before := call.size()
	call.ID = cmp.Or(call.ID, string(d.ID))
	call.Name = cmp.Or(call.Name, d.Function.Name)
	call.args.WriteString(string(d.Function.Arguments))
	if len(d.Extra) > 0 && string(d.Extra) != "null" {
		call.Extra = d.Extra
	}
	return call.size() - before
}

func (c *partialCall) size() int {
	return len(c.ID) + len(c.Name) + c.args.Len() + len(c.Extra)
}

// find returns the call that d continues, or nil if d begins one. That is the
// latest call which neither d's index nor its id contradicts, since either may
// be missing or the same for all calls.
func (l callList) find(d callDelta) *partialCall {
	for _, call := range slices.Backward(l) {
		otherIndex := d.Index != nil && call.index != nil && *d.Index != *call.index
		otherID := d.ID != "" && call.ID != "" && string(d.ID) != call.ID
		if otherIndex || otherID {
			continue
		}
		startsAnew := d.Function.Name != "" && strings.HasPrefix(string(d.Function.Arguments), "{")
		if startsAnew && d.ID == "" && isObject(call.args.String()) {
			return nil
		}
		return call
	}
	return nil
}

// finish returns the calls, under the names that tools were declared with.
func (l callList) finish(tools []chat.Tool) []chat.Call {
	var calls []chat.Call
	for _, partial := range l {
		call := partial.Call
		call.Args = cmp.Or(strings.TrimSpace(partial.args.String()), "{}")
		if call.ID == "" || slices.ContainsFunc(calls, func(c chat.Call) bool { return c.ID == call.ID }) {
			call.ID = rand.Text()[:9] // the strictest servers take nine letters and digits
		}
		if i := slices.IndexFunc(tools, func(t chat.Tool) bool { return wireName(t.Name) == call.Name }); i >= 0 {
			call.Name = tools[i].Name
		}
		calls = append(calls, call)
	}
	return calls
}
