package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"iflow/internal/shared/chat"
)

// responsesCodec speaks OpenAI's Responses protocol. Nothing is stored at the
// server: reasoning comes encrypted, and goes back with each request.
type responsesCodec struct{}

func (responsesCodec) path() string                        { return "/responses" }
func (responsesCodec) historyField() string                { return "input" }
func (responsesCodec) authorize(h http.Header, key string) { bearer(h, key) }

type responsesRequest struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     bool     `json:"store"`
	Include   []string `json:"include,omitempty"`
	Reasoning struct {
		Effort  string `json:"effort,omitempty"`
		Summary string `json:"summary,omitempty"`
	} `json:"reasoning,omitzero"`
	CacheKey     string          `json:"prompt_cache_key,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
	Tools        []responsesTool `json:"tools,omitempty"`
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Strict      *bool           `json:"strict,omitempty"`
	Format      responsesFormat `json:"format,omitzero"`
}

type responsesFormat struct {
	Type       string `json:"type"`
	Syntax     string `json:"syntax"`
	Definition string `json:"definition"`
}

// responsesInput is an item of the conversation that iflow writes itself.
type responsesInput struct {
	Type      string          `json:"type"`
	Role      chat.Role       `json:"role,omitempty"`
	Content   []responsesPart `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	// Output is a string, or a list of parts.
	Output json.RawMessage `json:"output,omitempty"`
}

type responsesPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	ImageURL string  `json:"image_url,omitempty"`
	inlineFile
}

func (responsesCodec) head(o outgoing) (fields []byte, first [][]byte) {
	req := responsesRequest{Model: o.Model, Stream: true, Instructions: o.system}
	req.Reasoning.Effort = o.effort()
	if !o.dialect.noSummary {
		req.Reasoning.Summary = "auto"
	}
	if !o.dialect.noReasoning {
		req.Include = []string{"reasoning.encrypted_content"}
	}
	if !o.dialect.noCacheHints {
		req.CacheKey = fmt.Sprintf("iflow-%.12x", sha256.Sum256([]byte(o.system)))
	}
	for _, t := range o.tools {
		tool := responsesTool{Type: "function", Name: wireName(t.Name), Description: t.Description, Parameters: t.Parameters, Strict: new(false)}
		if t.Grammar != "" && !o.dialect.noGrammars {
			tool.Type, tool.Parameters, tool.Strict, tool.Format = "custom", nil, nil, responsesFormat{"grammar", "lark", t.Grammar}
		}
		req.Tools = append(req.Tools, tool)
	}
	return marshal(req), nil
}

func (responsesCodec) items(x exchange, _ dialect) (items [][]byte) {
	var custom []string // the calls that were written as bare text
	switch {
	case x.reply == nil:
	case x.reply.Source.Blocks != nil:
		for _, block := range x.reply.Source.Blocks {
			var item responsesOutput
			if json.Unmarshal(block, &item) == nil && item.Type == "custom_tool_call" {
				custom = append(custom, item.CallID)
			}
			items = append(items, block)
		}
	default:
		if text := x.reply.Text; text != "" {
			items = append(items, marshal(responsesInput{Type: "message", Role: chat.Assistant, Content: []responsesPart{{Type: "output_text", Text: &text}}}))
		}
		for _, call := range x.reply.Calls {
			items = append(items, marshal(responsesInput{Type: "function_call", CallID: x.callID(call.ID), Name: wireName(call.Name), Arguments: pastArgs(call)}))
		}
	}
	for _, m := range x.results {
		result := responsesInput{Type: "function_call_output", CallID: x.callID(m.CallID), Output: marshal(m.Text)}
		if slices.Contains(custom, m.CallID) {
			result.Type = "custom_tool_call_output"
		}
		if len(m.Images) > 0 {
			result.Output = marshal(responsesParts(m))
		}
		items = append(items, marshal(result))
	}
	for _, m := range x.users {
		items = append(items, marshal(responsesInput{Type: "message", Role: chat.User, Content: responsesParts(m)}))
	}
	return items
}

func responsesParts(m chat.Message) []responsesPart {
	parts := []responsesPart{{Type: "input_text", Text: &m.Text}}
	for _, image := range m.Images {
		if isPDF(image) {
			parts = append(parts, responsesPart{Type: "input_file", inlineFile: inline(image)})
		} else {
			parts = append(parts, responsesPart{Type: "input_image", ImageURL: dataURL(image)})
		}
	}
	return parts
}

func (responsesCodec) decoder(r *reply) decoder { return &responsesDecoder{reply: r} }

// responsesDecoder shows text as it comes, but takes calls and reasoning only
// from finished items, since those that have just been added may be partial.
type responsesDecoder struct {
	*reply
	// Whether the item in hand has had its text, or its reasoning, in deltas.
	saidText, saidReasoning bool
	items                   int
	last                    string // the type of the last item
}

type responsesEvent struct {
	problem
	responsesBody                 // of a reply that is not streamed
	Delta         loose           `json:"delta"`
	Item          json.RawMessage `json:"item"`
	Response      struct {
		responsesBody
		Status string          `json:"status"`
		Error  json.RawMessage `json:"error"`
	} `json:"response"`
}

type responsesBody struct {
	Output     []json.RawMessage       `json:"output"`
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      responsesUsage          `json:"usage"`
}

type responsesUsage struct {
	Input         int          `json:"input_tokens"`
	InputDetails  tokenDetails `json:"input_tokens_details"`
	Output        int          `json:"output_tokens"`
	OutputDetails tokenDetails `json:"output_tokens_details"`
	Cost          loose        `json:"cost"`
}

func (u responsesUsage) usage() Usage {
	return Usage{Prompt: u.Input, Cached: u.InputDetails.Cached, CacheWritten: u.InputDetails.Written, Completion: u.Output, Reasoning: u.OutputDetails.Reasoning}
}

// responsesOutput is an item that the model wrote.
type responsesOutput struct {
	Type      string  `json:"type"`
	Content   content `json:"content"`
	Summary   content `json:"summary"`
	Encrypted string  `json:"encrypted_content"`
	CallID    string  `json:"call_id"`
	Name      string  `json:"name"`
	Arguments loose   `json:"arguments"`
	Input     string  `json:"input"`
}

func (r *responsesDecoder) decode(data []byte) *fault {
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return malformed(err)
	}
	switch {
	case e.Type == "error", e.isError(), e.Type == "" && e.Output == nil && e.complains():
		return bodyFault(0, data)
	case e.Type == "" && e.Output == nil:
		return nil
	}
	r.begun = true
	switch e.Type {
	case "":
		return r.end(e.responsesBody, string(e.Status))
	case "response.output_text.delta", "response.refusal.delta":
		r.saidText = true
		r.addText(string(e.Delta))
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		r.saidReasoning = true
		r.addReasoning(string(e.Delta))
	case "response.reasoning_summary_part.done":
		r.addReasoning("\n\n")
	case "response.output_item.done":
		return r.addItem(e.Item)
	case "response.completed", "response.incomplete", "response.failed":
		status := cmp.Or(e.Response.Status, string(e.Type[len("response."):]))
		if f := r.end(e.Response.responsesBody, status); f != nil || !(problem{Error: e.Response.Error}).wrapsError() {
			return f
		}
		return bodyFault(0, e.Response.Error)
	}
	return nil
}

func (r *responsesDecoder) addItem(raw json.RawMessage) *fault {
	var item responsesOutput
	if err := json.Unmarshal(raw, &item); err != nil {
		return malformed(err)
	}
	r.items, r.last = r.items+1, item.Type
	switch item.Type {
	case "message":
		if !r.saidText {
			r.addText(string(item.Content))
		}
		r.saidText = false
	case "reasoning":
		if !r.saidReasoning {
			r.addReasoning(string(item.Summary + item.Content))
		}
		// Without its content the server would look for the item in its store.
		r.saidReasoning, r.partial = false, r.partial || item.Encrypted == "" && item.Content == ""
	case "function_call":
		r.addCall(callDelta{index: new(r.items), id: item.CallID, name: item.Name, args: string(item.Arguments)})
	case "custom_tool_call":
		r.addCall(callDelta{index: new(r.items), id: item.CallID, name: item.Name, args: `{"input":` + string(marshal(item.Input)) + "}"})
	}
	r.addBlock(raw)
	return nil
}

func (r *responsesDecoder) end(body responsesBody, status string) *fault {
	// A server that does not stream items lists them here.
	for _, item := range body.Output[min(r.items, len(body.Output)):] {
		if f := r.addItem(item); f != nil {
			return f
		}
	}
	r.usage = body.Usage.usage()
	r.cost, r.finish, r.done = dollars(body.Usage.Cost), cmp.Or(body.Incomplete.Reason, status), true
	// Reasoning is refused without the item that it led to.
	r.partial = r.partial || r.last == "reasoning"
	return nil
}
