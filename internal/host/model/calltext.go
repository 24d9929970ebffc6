package model

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"iflow/internal/shared/chat"
)

// callMarkup matches how the families of models begin a call, for a server to parse.
var callMarkup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<tool_call>|<function=|<function_calls>|<invoke name=|<minimax:tool_call>|\[TOOL_CALLS\]|` +
		`<\|tool_calls?_(section_)?begin\|>|<\|python_tag\|>|<｜tool▁calls?▁begin｜>|<｜DSML｜`)
})

// callsInText finds the calls that a server has passed on as text, and returns the
// text before them. If found is true but there are no calls, they cannot be read.
func callsInText(text string, tools []chat.Tool) (before string, calls []callDelta, found bool) {
	if calls := bareCalls(text, tools); calls != nil {
		return "", calls, true
	}
	ticks, counted := 0, 0
	for _, match := range callMarkup().FindAllStringIndex(text, maxCalls) {
		before, rest := text[:match[0]], text[match[0]:]
		ticks, counted = ticks+strings.Count(text[counted:match[0]], "`"), match[0]
		startsLine := strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]) == ""
		endsText := strings.HasSuffix(strings.TrimSpace(rest), ">") || strings.HasSuffix(strings.TrimSpace(rest), "}")
		// An answer may mention a tag, or quote a call as code.
		if ticks%2 == 0 && (startsLine || endsText) {
			return strings.TrimSpace(before), taggedCalls(rest), true
		}
	}
	return text, nil, false
}

// bareCalls reads a reply that is nothing but a call of an offered tool, in JSON.
func bareCalls(text string, tools []chat.Tool) []callDelta {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") || !json.Valid([]byte(text)) {
		return nil
	}
	calls, _ := jsonCalls(text)
	for _, call := range calls {
		if !slices.ContainsFunc(tools, func(t chat.Tool) bool { return wireName(t.Name) == call.name }) {
			return nil
		}
	}
	return calls
}

// taggedCalls reads the two common forms: JSON in <tool_call>, and <function=NAME>.
// It returns all of the calls or none.
func taggedCalls(text string) (calls []callDelta) {
	for len(calls) <= maxCalls {
		at := callMarkup().FindStringIndex(text)
		if at == nil {
			return calls
		}
		var next []callDelta
		switch tag, rest := text[at[0]:at[1]], strings.TrimSpace(text[at[1]:]); {
		case tag == "<function=":
			next, text = functionCall(rest)
		case tag == "<tool_call>" && strings.HasPrefix(rest, "<function="):
			next, text = functionCall(rest[len("<function="):])
		default:
			next, text = jsonCalls(rest)
		}
		if next == nil {
			return nil
		}
		calls = append(calls, next...)
	}
	return nil
}

// jsonCalls reads {"name": …, "arguments": …}, or a list of those, from the start of text.
func jsonCalls(text string) (calls []callDelta, rest string) {
	type written struct {
		Name                  string
		Arguments, Parameters loose
	}
	list, decoder := make([]written, 1), json.NewDecoder(strings.NewReader(text))
	var err error
	if strings.HasPrefix(text, "[") {
		err = decoder.Decode(&list)
	} else {
		err = decoder.Decode(&list[0])
	}
	for _, call := range list {
		args := string(call.Arguments + call.Parameters)
		if err != nil || call.Name == "" || !isObject(args) {
			return nil, ""
		}
		calls = append(calls, callDelta{name: call.Name, args: args})
	}
	return calls, text[decoder.InputOffset():]
}

// functionCall reads NAME><parameter=KEY>VALUE</parameter>…</function>, or the same
// with JSON for the parameters. A value is text, unless it is a list or an object.
func functionCall(text string) (calls []callDelta, rest string) {
	name, text, _ := strings.Cut(text, ">")
	body, rest, closed := strings.Cut(text, "</function>")
	if body = strings.TrimSpace(body); !closed {
		return nil, ""
	}
	if isObject(body) {
		return []callDelta{{name: name, args: body}}, rest
	}
	args := map[string]json.RawMessage{}
	for body != "" {
		parameter, opened := strings.CutPrefix(body, "<parameter=")
		parameter, body, closed = strings.Cut(parameter, "</parameter>")
		if body = strings.TrimSpace(body); !opened || !closed {
			return nil, ""
		}
		key, value, _ := strings.Cut(parameter, ">")
		value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
		if args[key] = marshal(value); !textParameters[key] && strings.IndexAny(value, "[{") == 0 && json.Valid([]byte(value)) {
			args[key] = json.RawMessage(value)
		}
	}
	return []callDelta{{name: name, args: string(marshal(args))}}, rest
}

// textParameters hold a file's own text, which may well be JSON.
var textParameters = map[string]bool{"content": true, "old_string": true, "new_string": true}
