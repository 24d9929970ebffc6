package model

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/lazy"
)

// anthropicCodec speaks Anthropic's Messages protocol.
//
// It uses three of the four cache markers: one for the tools and the system prompt,
// one at the end, and one where the previous request ended, since the server looks
// back only twenty blocks from a marker.
type anthropicCodec struct{}

func (anthropicCodec) path() string         { return "/messages" }
func (anthropicCodec) historyField() string { return "messages" }

func (anthropicCodec) authorize(h http.Header, key string) {
	h.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		h.Set("X-Api-Key", key)
	}
}

type anthropicRequest struct {
	Model        string            `json:"model"`
	Stream       bool              `json:"stream"`
	MaxTokens    int               `json:"max_tokens"`
	Thinking     anthropicThinking `json:"thinking,omitzero"`
	OutputConfig struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Tools  []anthropicTool  `json:"tools,omitempty"`
	System []anthropicBlock `json:"system,omitempty"`
}

type anthropicThinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitempty"`
	Display string `json:"display,omitempty"`
}

type anthropicTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
}

type anthropicMessage[Block anthropicBlock | json.RawMessage] struct {
	Role    chat.Role `json:"role"`
	Content []Block   `json:"content"`
}

// anthropicBlock is a part of a message. Its Type says which other fields it has.
type anthropicBlock struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`

	Thinking  *string `json:"thinking,omitempty"`
	Signature *string `json:"signature,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	CallID  string           `json:"tool_use_id,omitempty"`
	Content []anthropicBlock `json:"content,omitempty"`
	Source  anthropicImage   `json:"source,omitzero"`

	Cache struct {
		Type string `json:"type"`
	} `json:"cache_control,omitzero"`
}

type anthropicImage struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func (anthropicCodec) head(o outgoing) (fields []byte, first [][]byte) {
	req := anthropicRequest{Model: o.Model, Stream: true, MaxTokens: o.maxOutput(), System: markCache(anthropicBlocks(o.system, nil), o.dialect)}
	effort := strings.Replace(o.effort(), "minimal", "low", 1)
	switch mode := o.thinking(); {
	case mode == thinkingUnsaid:
	case effort == "none":
		req.Thinking.Type = "disabled"
	case mode == thinkingAdaptive:
		req.Thinking, req.OutputConfig.Effort = anthropicThinking{Type: "adaptive", Display: "summarized"}, effort
	default:
		const least = 1024
		budget := cmp.Or(map[string]int{"low": 2 << 10, "high": 16 << 10, "xhigh": 32 << 10, "max": 32 << 10}[effort], 8<<10)
		if budget = min(budget, req.MaxTokens/2); budget >= least {
			req.Thinking = anthropicThinking{Type: "enabled", Budget: budget}
		}
	}
	for _, t := range o.tools {
		req.Tools = append(req.Tools, anthropicTool{wireName(t.Name), t.Description, t.Parameters})
	}
	return marshal(req), nil
}

// maxOutput is the limit that Anthropic demands for a reply. Some servers count it
// against the context, so it leaves the conversation most of that.
func (o outgoing) maxOutput() int {
	const usual, most = 32_000, 64_000
	return cmp.Or(o.dialect.maxOutput, min(cmp.Or(o.facts.Output, usual), most, o.facts.Window()/5))
}

// budgetThinkers matches Claude before version 4.6.
var budgetThinkers = lazy.Regexp(`claude-(3|[a-z]+-4($|[-.]([0-5]\b|\d{8})))`)

func (o outgoing) thinking() thinkingMode {
	switch {
	case o.dialect.pauseThinking:
		return thinkingUnsaid
	case o.dialect.thinking != thinkingUsual:
		return o.dialect.thinking
	case budgetThinkers().MatchString(o.Model):
		return thinkingBudget
	}
	return thinkingAdaptive
}

func (anthropicCodec) items(x exchange, d dialect) (items [][]byte) {
	switch {
	case x.reply == nil:
	case x.reply.Source.Blocks != nil:
		items = append(items, marshal(anthropicMessage[json.RawMessage]{chat.Assistant, x.reply.Source.Blocks}))
	default:
		blocks := anthropicBlocks(x.reply.Text, nil)
		for _, call := range x.reply.Calls {
			blocks = append(blocks, anthropicBlock{Type: "tool_use", ID: x.callID(call.ID), Name: wireName(call.Name), Input: json.RawMessage(pastArgs(call))})
		}
		if blocks != nil {
			items = append(items, marshal(anthropicMessage[anthropicBlock]{chat.Assistant, blocks}))
		}
	}
	var blocks []anthropicBlock
	for _, m := range x.results {
		blocks = append(blocks, anthropicBlock{Type: "tool_result", CallID: x.callID(m.CallID), Content: anthropicBlocks(m.Text, m.Images)})
	}
	for _, m := range x.users {
		blocks = append(blocks, anthropicBlocks(m.Text, m.Images)...)
	}
	if x.open {
		blocks = markCache(blocks, d)
	}
	if blocks != nil {
		items = append(items, marshal(anthropicMessage[anthropicBlock]{chat.User, blocks}))
	}
	return items
}

func anthropicBlocks(text string, images []chat.Image) (blocks []anthropicBlock) {
	if strings.TrimSpace(text) != "" { // a blank block is refused
		blocks = append(blocks, anthropicBlock{Type: "text", Text: text})
	}
	for _, image := range images {
		block := anthropicBlock{Type: "image", Source: anthropicImage{"base64", image.MediaType, image.Data}}
		if isPDF(image) {
			block.Type = "document"
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func markCache(blocks []anthropicBlock, d dialect) []anthropicBlock {
	if len(blocks) > 0 && !d.noCacheHints {
		blocks[len(blocks)-1].Cache.Type = "ephemeral"
	}
	return blocks
}

func (anthropicCodec) decoder(r *reply) decoder { return &anthropicDecoder{reply: r} }

type anthropicDecoder struct {
	*reply
	blocks []*streamedBlock
	counts anthropicUsage
}

// streamedBlock is a block as it began, and what has been added to it.
type streamedBlock struct {
	anthropicBlock
	index           int
	raw             json.RawMessage
	text, signature strings.Builder
}

type anthropicEvent struct {
	problem
	Index int             `json:"index"`
	Block json.RawMessage `json:"content_block"`
	Delta struct {
		Text       string `json:"text"`
		Thinking   string `json:"thinking"`
		Signature  string `json:"signature"`
		JSON       string `json:"partial_json"`
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Usage *anthropicUsage `json:"usage"`

	// These are of a reply that is not streamed.
	Content    []json.RawMessage `json:"content"`
	StopReason string            `json:"stop_reason"`
}

// anthropicUsage has totals, of which a later event may give any afresh.
type anthropicUsage struct {
	Input        int `json:"input_tokens"`
	CacheWritten int `json:"cache_creation_input_tokens"`
	CacheRead    int `json:"cache_read_input_tokens"`
	Output       int `json:"output_tokens"`
	Details      struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

func (r *anthropicDecoder) decode(data []byte) *fault {
	e := anthropicEvent{Usage: &r.counts}
	if err := json.Unmarshal(data, &e); err != nil {
		return malformed(err)
	}
	if e.Type == "error" || e.isError() || e.Type == "" && e.complains() {
		return bodyFault(0, data)
	}
	r.begun, r.idle = r.begun || e.Type != "", e.Type == "ping"
	defer r.count()
	switch e.Type {
	case "message_start":
		// A gateway that starts over would have its first try counted twice.
		if r.blocks != nil {
			return &fault{kind: dropped, message: "the reply began again"}
		}
		_ = json.Unmarshal([]byte(e.Message), &anthropicEvent{Usage: &r.counts}) // without it the usage is estimated
	case "content_block_start":
		return r.start(e.Index, e.Block)
	case "content_block_delta":
		i := slices.IndexFunc(r.blocks, func(b *streamedBlock) bool { return b.index == e.Index })
		if i < 0 {
			return &fault{kind: dropped, message: "a part of the reply is missing"}
		}
		r.extend(r.blocks[i], e.Delta.Text+e.Delta.Thinking+e.Delta.JSON, e.Delta.Signature)
	case "message_delta":
		if r.finish == "" && e.Delta.StopReason != "" {
			r.end(e.Delta.StopReason)
		}
	case "message_stop":
		if r.done = true; r.finish == "" {
			r.end("end_turn")
		}
	case "message":
		for i, block := range e.Content {
			if f := r.start(i, block); f != nil {
				return f
			}
		}
		r.end(cmp.Or(e.StopReason, "end_turn"))
	}
	return nil
}

func (r *anthropicDecoder) count() { r.usage = r.counts.usage() }

func (u anthropicUsage) usage() Usage {
	return Usage{Prompt: u.Input + u.CacheWritten + u.CacheRead, Cached: u.CacheRead, CacheWritten: u.CacheWritten,
		Completion: u.Output, Reasoning: u.Details.Thinking}
}

func (r *anthropicDecoder) start(index int, raw json.RawMessage) *fault {
	if len(r.blocks) > maxBlocks {
		return oversizedFault()
	}
	b := &streamedBlock{index: index, raw: raw}
	_ = json.Unmarshal(raw, &b.anthropicBlock) // a block of another type may use the same names otherwise
	r.blocks, r.size = slices.Insert(r.blocks, 0, b), r.size+len(raw)
	r.extend(b, b.Text+*cmp.Or(b.Thinking, new("")), *cmp.Or(b.Signature, new("")))
	return nil
}

func (r *anthropicDecoder) extend(b *streamedBlock, text, signature string) {
	b.text.WriteString(text)
	b.signature.WriteString(signature)
	switch r.size += len(signature); b.Type {
	case "text":
		r.addText(text)
	case "thinking":
		r.addReasoning(text)
	default:
		r.size += len(text)
	}
}

// end puts the blocks together as a request must give them back.
func (r *anthropicDecoder) end(reason string) {
	r.finish = reason
	for _, b := range slices.Backward(r.blocks) {
		text := b.text.String()
		switch b.Type {
		case "text":
			for _, block := range anthropicBlocks(text, nil) {
				r.addBlock(marshal(block))
			}
		case "thinking":
			r.addBlock(marshal(anthropicBlock{Type: b.Type, Thinking: &text, Signature: new(b.signature.String())}))
		case "tool_use":
			call := chat.Call{Args: cmp.Or(text, string(b.Input))}
			r.addCall(callDelta{index: &b.index, id: b.ID, name: b.Name, args: call.Args})
			r.addBlock(marshal(anthropicBlock{Type: b.Type, ID: b.ID, Name: b.Name, Input: json.RawMessage(pastArgs(call))}))
		default:
			r.addBlock(b.raw)
		}
	}
}
