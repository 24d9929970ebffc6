package model

import (
	"bytes"
	"cmp"
	"encoding/json"

	"iflow/internal/shared/lazy"
)

// Gemini is Google's own protocol. A [Receipt] reads it, and no [Client] speaks it.
const Gemini Protocol = "gemini"

// PriceAt returns the catalogue's price of a model at a host, or nil.
func PriceAt(host, name string) *Price {
	facts, _ := lookUp(host, name)
	return facts.Price
}

// Receipt works out what another program's request has cost. It is written the answer,
// streamed or whole, as far as that gets.
type Receipt struct {
	Protocol Protocol
	// Sent is the size of the request, in bytes.
	Sent int
	// Price may be nil.
	Price *Price

	answer []byte
}

// Write implements [io.Writer], and never fails.
func (r *Receipt) Write(p []byte) (int, error) {
	r.answer = append(r.answer, p[:min(len(p), maxStream-len(r.answer))]...)
	return len(p), nil
}

// Total returns the usage and the cost. What the server has not counted is estimated, so that
// a request is not free for being broken off.
func (r *Receipt) Total() Response {
	var c counts
	for _, event := range eventsIn(r.answer) {
		if bytes.Contains(event, []byte(`"usage`)) {
			c.read(r.Protocol, event)
		}
	}
	if c.usage.Prompt <= 0 {
		c.usage.Prompt = r.Sent / BytesPerToken
	}
	if !c.final {
		var size int
		for _, match := range writtenText().FindAllSubmatch(r.answer, -1) {
			size += len(match[1])
		}
		c.usage.Completion = max(c.usage.Completion, size/BytesPerToken)
	}
	var b bill
	b.add(c.usage, dollars(c.cost), r.Price)
	return Response{Usage: c.usage, Cost: b.cost, Priced: b.stated || r.Price != nil}
}

// writtenText matches the fields in which any of the protocols has what the model writes.
var writtenText = lazy.Regexp(`"(?:text|content|delta|thinking|reasoning|reasoning_content|partial_json|arguments)": ?"((?:[^"\\]|\\.)*)"`)

// eventsIn returns the JSON objects of an answer, which is one, a list, or a stream of them.
func eventsIn(answer []byte) (events []json.RawMessage) {
	switch answer = bytes.TrimSpace(answer); {
	case bytes.HasPrefix(answer, []byte("{")):
		return []json.RawMessage{answer}
	case bytes.HasPrefix(answer, []byte("[")):
		_ = json.Unmarshal(answer, &events) // if it was broken off, the usage is estimated
		return events
	}
	for line := range bytes.Lines(answer) {
		if data, found := bytes.CutPrefix(line, []byte("data:")); found {
			events = append(events, data)
		}
	}
	return events
}

// counts is what the events so far say of the usage.
type counts struct {
	usage Usage
	cost  loose
	// final is whether the output has been counted to its end.
	final     bool
	anthropic anthropicUsage
}

type geminiUsage struct {
	Prompt   int `json:"promptTokenCount"`
	Fetched  int `json:"toolUsePromptTokenCount"`
	Cached   int `json:"cachedContentTokenCount"`
	Output   int `json:"candidatesTokenCount"`
	Thoughts int `json:"thoughtsTokenCount"`
}

// read passes over what is malformed.
func (c *counts) read(protocol Protocol, event []byte) {
	switch protocol {
	case Chat:
		var e struct{ Usage *chatUsage }
		if _ = json.Unmarshal(event, &e); e.Usage != nil {
			c.usage, c.cost = e.Usage.usage(), e.Usage.Cost
		}
	case Responses:
		var e struct {
			Usage    *responsesUsage
			Response struct{ Usage *responsesUsage }
		}
		_ = json.Unmarshal(event, &e)
		if u := cmp.Or(e.Usage, e.Response.Usage); u != nil {
			c.usage, c.cost = u.usage(), u.Cost
		}
	case Anthropic:
		var e struct {
			Type    string
			Usage   *anthropicUsage
			Message struct{ Usage *anthropicUsage }
		}
		e.Usage, e.Message.Usage = &c.anthropic, &c.anthropic
		_ = json.Unmarshal(event, &e)
		if c.usage = c.anthropic.usage(); e.Type == "message_start" {
			return
		}
	case Gemini:
		var e struct{ UsageMetadata *geminiUsage }
		if _ = json.Unmarshal(event, &e); e.UsageMetadata != nil {
			u := e.UsageMetadata
			c.usage = Usage{Prompt: u.Prompt + u.Fetched, Cached: u.Cached, Completion: u.Output + u.Thoughts, Reasoning: u.Thoughts}
		}
	}
	c.final = c.usage.Completion > 0
}
