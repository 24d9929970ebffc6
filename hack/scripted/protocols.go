package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// protocols write a [Vendor]'s reply, by the ending of the request's path.
var protocols = map[string]func(*reply){
	"/messages": (*reply).anthropic, "/chat/completions": (*reply).chat, "/responses": (*reply).responses,
	":generateContent": (*reply).gemini, ":streamGenerateContent": (*reply).gemini,
	"/count_tokens": func(r *reply) { r.whole(`{"input_tokens":%d}`, VendorTokensIn) },
	":countTokens":  func(r *reply) { r.whole(`{"totalTokens":%d}`, VendorTokensIn) },
}

// reply is a call if it has a tool, and otherwise its text.
type reply struct {
	w                http.ResponseWriter
	id, model        string
	streamed         bool
	text, tool, args string
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func (r *reply) whole(format string, args ...any) {
	r.w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(r.w, format, args...)
}

func (r *reply) data(format string, args ...any) {
	r.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(r.w, "data: "+format+"\n\n", args...)
}

// event writes one that has a name, and some more fields.
func (r *reply) event(name, fields string, args ...any) {
	r.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(r.w, "event: %s\n", name)
	r.data(`{"type":%q%s}`, name, fmt.Sprintf(fields, args...))
}

func (r *reply) anthropic() {
	const message = `{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,"usage":{"input_tokens":%d,"output_tokens":%d}}`
	block, stop := `{"type":"text","text":%s}`, `"end_turn"`
	empty, all, delta := `""`, quote(r.text), `{"type":"text_delta","text":`+quote(r.text)+`}`
	if r.tool != "" {
		block, stop = `{"type":"tool_use","id":"toolu_`+r.id+`","name":"`+r.tool+`","input":%s}`, `"tool_use"`
		empty, all, delta = `{}`, r.args, `{"type":"input_json_delta","partial_json":`+quote(r.args)+`}`
	}
	if !r.streamed {
		r.whole(message, r.id, quote(r.model), fmt.Sprintf(block, all), stop, VendorTokensIn, VendorTokensOut)
		return
	}
	r.event("message_start", `,"message":`+message, r.id, quote(r.model), "", "null", VendorTokensIn, 1)
	r.event("content_block_start", `,"index":0,"content_block":`+block, empty)
	r.event("content_block_delta", `,"index":0,"delta":%s`, delta)
	r.event("content_block_stop", `,"index":0`)
	r.event("message_delta", `,"delta":{"stop_reason":%s},"usage":{"output_tokens":%d}`, stop, VendorTokensOut)
	r.event("message_stop", "")
}

func (r *reply) chat() {
	head := fmt.Sprintf(`"id":"chatcmpl-%s","created":1,"model":%s`, r.id, quote(r.model))
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, VendorTokensIn, VendorTokensOut, VendorTokensIn+VendorTokensOut)
	message, finish := `{"role":"assistant","content":`+quote(r.text)+`}`, "stop"
	if r.tool != "" {
		message, finish = fmt.Sprintf(`{"role":"assistant","tool_calls":[{"index":0,"id":"call_%s","type":"function","function":{"name":%q,"arguments":%s}}]}`,
			r.id, r.tool, quote(r.args)), "tool_calls"
	}
	if !r.streamed {
		r.whole(`{%s,"object":"chat.completion","choices":[{"index":0,"message":%s,"finish_reason":%q}],%s}`, head, message, finish, usage)
		return
	}
	r.data(`{%s,"object":"chat.completion.chunk","choices":[{"index":0,"delta":%s}]}`, head, message)
	r.data(`{%s,"object":"chat.completion.chunk","choices":[{"index":0,"delta":{},"finish_reason":%q}],%s}`, head, finish, usage)
	r.data("[DONE]")
}

func (r *reply) responses() {
	message := func(content string) string {
		return fmt.Sprintf(`{"type":"message","id":"msg_%s","role":"assistant","status":"completed","content":[%s]}`, r.id, content)
	}
	begun, item := message(""), message(`{"type":"output_text","annotations":[],"text":`+quote(r.text)+`}`)
	if r.tool != "" {
		kind, field := "function_call", "arguments"
		if r.tool == scriptTool {
			kind, field = "custom_tool_call", "input"
		}
		item = fmt.Sprintf(`{"type":%q,"id":"fc_%s","call_id":"call_%[2]s","status":"completed","name":%q,%q:%s}`, kind, r.id, r.tool, field, quote(r.args))
		begun = item
	}
	head := fmt.Sprintf(`"id":"resp_%s","object":"response","created_at":1,"model":%s`, r.id, quote(r.model))
	response := fmt.Sprintf(`{%s,"status":"completed","output":[%s],"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}`,
		head, item, VendorTokensIn, VendorTokensOut, VendorTokensIn+VendorTokensOut)
	if !r.streamed {
		r.whole("%s", response)
		return
	}
	r.event("response.created", `,"response":{%s}`, head)
	r.event("response.output_item.added", `,"output_index":0,"item":%s`, begun)
	if r.tool == "" {
		r.event("response.output_text.delta", `,"item_id":"msg_%s","output_index":0,"content_index":0,"delta":%s`, r.id, quote(r.text))
	}
	r.event("response.output_item.done", `,"output_index":0,"item":%s`, item)
	r.event("response.completed", `,"response":%s`, response)
}

func (r *reply) gemini() {
	part := `{"text":` + quote(r.text) + `}`
	if r.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, r.tool, r.args)
	}
	write := r.whole
	if r.streamed {
		write = r.data
	}
	write(`{"candidates":[{"index":0,"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`, part, VendorTokensIn, VendorTokensOut, VendorTokensIn+VendorTokensOut)
}
