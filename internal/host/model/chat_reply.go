package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

func (chatCodec) decoder(r *reply) decoder { return chatDecoder{r} }

type chatDecoder struct{ *reply }

// chatChunk is one event of a streamed reply, or all of a reply that is not streamed.
type chatChunk struct {
	problem
	Choices []struct {
		Delta        chatDelta       `json:"delta"`
		Message      *chatDelta      `json:"message"`
		FinishReason string          `json:"finish_reason"`
		NativeReason string          `json:"native_finish_reason"` // OpenRouter's
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *chatUsage `json:"usage"`
}

type chatDelta struct {
	Content          content           `json:"content"`
	Refusal          loose             `json:"refusal"`
	ReasoningContent loose             `json:"reasoning_content"`
	Reasoning        loose             `json:"reasoning"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details"`
	Calls            []struct {
		Index    *int  `json:"index"`
		ID       loose `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments loose  `json:"arguments"`
		} `json:"function"`
		Extra json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
}

type chatUsage struct {
	Prompt            int          `json:"prompt_tokens"`
	Completion        int          `json:"completion_tokens"`
	CacheHits         int          `json:"prompt_cache_hit_tokens"`
	PromptDetails     tokenDetails `json:"prompt_tokens_details"`
	CompletionDetails tokenDetails `json:"completion_tokens_details"`
	Total             int          `json:"total_tokens"`
	Cost              loose        `json:"cost"` // OpenRouter's, in dollars
}

func (w chatUsage) usage() Usage {
	u := Usage{Prompt: w.Prompt, Cached: cmp.Or(w.PromptDetails.Cached, w.CacheHits), CacheWritten: w.PromptDetails.Written,
		Completion: w.Completion, Reasoning: w.CompletionDetails.Reasoning}
	// A part larger than the whole was counted beside it.
	if u.Cached > u.Prompt {
		u.Prompt += u.Cached
	}
	if u.Reasoning > u.Completion {
		u.Completion += u.Reasoning
	}
	// Gemini counts thoughts in the total alone, and charges for them as output.
	if unlisted := w.Total - u.Prompt - u.Completion; unlisted > 0 {
		u.Completion, u.Reasoning = u.Completion+unlisted, max(u.Reasoning, unlisted)
	}
	return u
}

// failed reports whether the chunk is an error in spite of HTTP status 200.
func (c chatChunk) failed() bool {
	return c.isError() || c.Choices == nil && c.Usage == nil && c.complains()
}

func (r chatDecoder) decode(data []byte) *fault {
	var c chatChunk
	if err := json.Unmarshal(data, &c); err != nil {
		return malformed(err)
	}
	if c.failed() {
		return bodyFault(0, data)
	}
	if c.Usage != nil && c.Usage.Prompt+c.Usage.Completion > 0 {
		r.usage, r.cost = c.Usage.usage(), dollars(c.Usage.Cost)
	}
	if len(c.Choices) == 0 {
		return nil
	}
	r.begun = true
	choice := c.Choices[0]
	if (problem{Error: choice.Error}).wrapsError() {
		return bodyFault(0, choice.Error)
	}
	if r.finish = cmp.Or(choice.FinishReason, r.finish); endingOf(choice.NativeReason) == garbled {
		r.finish = choice.NativeReason
	}
	d := choice.Delta
	// Some servers repeat the whole message in their last chunk.
	if choice.Message != nil && r.size == 0 {
		d = *choice.Message
	}

	r.noteField("reasoning_content", d.ReasoningContent)
	r.noteField("reasoning", d.Reasoning)
	r.addReasoning(string(cmp.Or(d.ReasoningContent, d.Reasoning)))
	for _, detail := range d.ReasoningDetails {
		r.size += len(detail)
		r.details = append(r.details, detail)
	}
	for _, call := range d.Calls {
		r.addCall(callDelta{call.Index, string(call.ID), call.Function.Name, string(call.Function.Arguments), call.Extra})
	}
	r.addText(string(d.Content) + string(d.Refusal))
	return nil
}

func (r chatDecoder) noteField(name string, value loose) {
	if value != "" && !slices.Contains(r.source.Fields, name) {
		r.source.Fields = append(r.source.Fields, name)
	}
}

// mergeDetails joins the pieces in which OpenRouter streams each entry of
// reasoning_details. A signature is valid only with the whole text that it follows.
func mergeDetails(pieces []json.RawMessage) json.RawMessage {
	type entry struct {
		fields map[string]json.RawMessage
		texts  map[string][]byte
	}
	var entries []entry
	for _, piece := range pieces {
		var fields map[string]json.RawMessage
		if json.Unmarshal(piece, &fields) != nil || fields == nil {
			continue
		}
		same := func(name string) bool { return string(entries[len(entries)-1].fields[name]) == string(fields[name]) }
		if entries == nil || !same("index") || !same("type") || fields["data"] != nil {
			entries = append(entries, entry{fields, map[string][]byte{}})
		}
		last := entries[len(entries)-1]
		for name, value := range fields {
			var text string
			switch isText := json.Unmarshal(value, &text) == nil; {
			case isText && (name == "text" || name == "summary"):
				last.texts[name] = append(last.texts[name], text...)
			case !isText || text != "":
				last.fields[name] = value
			}
		}
	}
	var merged []map[string]json.RawMessage
	for _, e := range entries {
		for name, text := range e.texts {
			e.fields[name] = marshal(string(text))
		}
		merged = append(merged, e.fields)
	}
	if merged == nil {
		return nil
	}
	return marshal(merged)
}

// content is text that comes as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return (*loose)(c).UnmarshalJSON(data)
	}
	var parts []struct{ Text, Refusal string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text + part.Refusal)
	}
	*c = content(text.String())
	return err
}
