package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
)

// callDelta is a piece of a call. Servers leave out, repeat or change any part of it.
type callDelta struct {
	index          *int
	id, name, args string
	extra          json.RawMessage
}

// callList assembles tool calls from their deltas, which may be interleaved.
type callList []*partialCall

type partialCall struct {
	chat.Call
	index *int
	args  strings.Builder
	last  string // the latest piece of args
	// departed says that some piece did not begin with the one before it.
	departed bool
}

// add takes in a delta and returns how many bytes that added.
func (l *callList) add(d callDelta) int {
	call := l.find(d)
	if call == nil {
		call = new(partialCall)
		*l = append(*l, call)
	}
	before := call.size()
	call.index, call.ID, call.Name = cmp.Or(d.index, call.index), cmp.Or(call.ID, d.id), cmp.Or(call.Name, d.name)
	// Some servers restate all that they have sent. No model repeats this much of its own start.
	const unmistakable = 64
	call.departed = call.departed || d.args != "" && !strings.HasPrefix(d.args, call.last)
	if !call.departed && d.args != "" && len(call.last) >= unmistakable {
		call.args.Reset()
	}
	call.args.WriteString(d.args)
	call.last = cmp.Or(d.args, call.last)
	if len(d.extra) > 0 && string(d.extra) != "null" {
		call.Extra = d.extra
	}
	return call.size() - before
}

func (c *partialCall) size() int {
	return len(c.ID) + len(c.Name) + c.args.Len() + len(c.Extra)
}

// find returns the call that d continues, or nil if d begins one.
func (l callList) find(d callDelta) *partialCall {
	// Most often it is the latest call which neither the index nor the id
	// contradicts, since either may be missing or the same for all calls.
	for _, call := range slices.Backward(l) {
		otherIndex := d.index != nil && call.index != nil && *d.index != *call.index
		if otherIndex || d.id != "" && call.ID != "" && d.id != call.ID {
			continue
		}
		if d.name != "" && call.Name != "" && d.name != call.Name || d.name != "" && d.id == "" && strings.HasPrefix(d.args, "{") && call.whole() {
			return nil
		}
		return call
	}
	// Otherwise the index or the id may have changed in the middle of a call.
	for _, call := range slices.Backward(l) {
		sameIndex := d.index != nil && call.index != nil && *d.index == *call.index
		switch opens := strings.HasPrefix(d.args, "{") && call.args.Len() > 0; {
		case d.name == "" && (d.index == nil || sameIndex || d.id == call.ID || d.id == ""):
			return call
		case d.name == call.Name && (sameIndex || d.id != "" && d.id == call.ID) && !opens && !call.whole():
			return call
		}
	}
	return nil
}

func (c *partialCall) whole() bool { return isObject(c.args.String()) }

// arguments returns those of the call, or of each of several that came as one.
func (c *partialCall) arguments() []string {
	all := strings.TrimSpace(c.args.String())
	if json.Valid([]byte(all)) {
		return []string{all}
	}
	var objects []string
	for decoder := json.NewDecoder(strings.NewReader(all)); ; {
		var object json.RawMessage
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF) && objects == nil:
			return []string{"{}"}
		case errors.Is(err, io.EOF):
			return objects
		case err == nil && object[0] == '{':
			if string(object) != "{}" { // which servers send as a placeholder
				objects = append(objects, string(object))
			}
		case isObject(c.last) && (!c.departed || strings.HasPrefix(c.last, strings.TrimSuffix(all, c.last))):
			return []string{c.last} // it restates the pieces before it
		default:
			return []string{all} // for the tool to tell the model what is wrong
		}
	}
}

// finish returns each call once, with an id of its own, and under the name that
// its tool was declared with.
func (l callList) finish(tools []chat.Tool) (calls []chat.Call) {
	var sources []*partialCall // by call
	for _, partial := range l {
		call := partial.Call
		if i := slices.IndexFunc(tools, func(t chat.Tool) bool { return wireName(t.Name) == call.Name }); i >= 0 {
			call.Name = tools[i].Name
		}
		for _, call.Args = range partial.arguments() {
			repeated := false
			for i, earlier := range calls {
				repeated = repeated || earlier.Name == call.Name && sameJSON(earlier.Args, call.Args) && !partial.apartFrom(sources[i], i == len(calls)-1)
			}
			if repeated {
				continue
			}
			if call.ID == "" || slices.ContainsFunc(calls, func(c chat.Call) bool { return c.ID == call.ID }) {
				call.ID = rand.Text()[:9] // the strictest servers take nine letters and digits
			}
			calls, sources = append(calls, call), append(sources, partial)
		}
	}
	return calls
}

// apartFrom reports whether a call that says the same as an earlier one is meant
// as another, as when the tests are run before an edit and after it.
func (c *partialCall) apartFrom(earlier *partialCall, adjacent bool) bool {
	if c == earlier || c.ID != "" && c.ID == earlier.ID {
		return false
	}
	sameIndex := c.index != nil && earlier.index != nil && *c.index == *earlier.index
	return !adjacent || c.ID != "" && earlier.ID != "" && !sameIndex
}

func sameJSON(a, b string) bool {
	return a == b || isObject(a) && isObject(b) && string(marshal(json.RawMessage(a))) == string(marshal(json.RawMessage(b)))
}
