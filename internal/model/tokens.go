package model

import (
	"cmp"
	"fmt"

	"iflow/internal/chat"
)

// Usage counts the tokens of one or more requests.
type Usage struct {
	Prompt     int // all input, Cached included
	Cached     int
	Completion int // all output, Reasoning included
	Reasoning  int
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.Prompt += v.Prompt
	u.Cached += v.Cached
	u.Completion += v.Completion
	u.Reasoning += v.Reasoning
}

type wireUsage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	CacheHits     int `json:"prompt_cache_hit_tokens"`
	PromptDetails struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

func (w wireUsage) usage() Usage {
	u := Usage{w.Prompt, cmp.Or(w.PromptDetails.Cached, w.CacheHits), w.Completion, w.CompletionDetails.Reasoning}
	// A part larger than the whole was counted beside it.
	if u.Cached > u.Prompt {
		u.Prompt += u.Cached
	}
	if u.Reasoning > u.Completion {
		u.Completion += u.Reasoning
	}
	return u
}

// BytesPerToken is the rule of thumb behind the estimates.
const BytesPerToken = 4

const (
	tokensPerMessage = 4
	tokensPerImage   = 1500
)

// EstimateBrief guesses how many tokens brief takes.
func EstimateBrief(brief chat.Brief) int {
	size := len(brief.System)
	for _, tool := range brief.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	return size / BytesPerToken
}

// Estimate guesses how many tokens messages take.
func Estimate(messages ...chat.Message) int {
	var tokens int
	for _, m := range messages {
		size := len(m.Text) + len(m.Reasoning)
		for _, call := range m.Calls {
			size += len(call.Name) + len(call.Args)
		}
		tokens += tokensPerMessage + size/BytesPerToken + len(m.Images)*tokensPerImage
	}
	return tokens
}

// account estimates the usage that the server did not report, and warns if what
// it did report shows that it dropped part of the prompt.
func (c *Client) account(req Request, res *Response, notice func(string)) {
	if res.Usage.Completion == 0 {
		res.Usage.Completion = Estimate(res.Message)
	}
	if res.Usage.Prompt == 0 {
		res.Usage.Prompt = EstimateBrief(req.Brief) + Estimate(req.Messages...)
		return
	}
	// Text alone, since servers count images and past reasoning as they please.
	sent := EstimateBrief(req.Brief)
	for _, m := range req.Messages {
		sent += len(m.Text) / BytesPerToken
	}
	// The smallest context in use; a lower count is a placeholder.
	const smallestContext = 512
	if read := res.Usage.Prompt; read >= smallestContext && read < sent/2 {
		c.warnTruncated.Do(func() {
			notice(fmt.Sprintf("the model server read %d tokens of about %d sent, so it is probably cutting the conversation short; raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH)", read, sent))
		})
	}
}
