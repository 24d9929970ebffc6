package model

import (
	"fmt"
	"slices"

	"iflow/internal/shared/chat"
)

// Usage counts the tokens of one or more requests.
type Usage struct {
	Prompt       int // all input, Cached and CacheWritten included
	Cached       int
	CacheWritten int
	Completion   int // all output, Reasoning included
	Reasoning    int
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.Prompt += v.Prompt
	u.Cached += v.Cached
	u.CacheWritten += v.CacheWritten
	u.Completion += v.Completion
	u.Reasoning += v.Reasoning
}

// tokenDetails are the parts of a count, in both of OpenAI's protocols.
type tokenDetails struct {
	Cached    int `json:"cached_tokens"`
	Written   int `json:"cache_write_tokens"`
	Reasoning int `json:"reasoning_tokens"`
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
		size := len(m.Rules) + len(m.Text) + len(m.Reasoning) + len(m.Source.Think)
		for _, call := range m.Calls {
			size += len(call.Name) + len(call.Args)
		}
		tokens += tokensPerMessage + size/BytesPerToken + len(m.Images)*tokensPerImage
	}
	return tokens
}

// estimate fills in what the server did not report.
func (u *Usage) estimate(req Request, reply chat.Message) {
	if u.Completion == 0 {
		u.Completion = Estimate(reply)
	}
	if u.Prompt == 0 {
		u.Prompt = EstimateBrief(req.Brief) + Estimate(req.Messages...)
	}
}

// promptCounts notices a server that drops a part of the prompt without a word.
type promptCounts struct {
	// Of the last request: its messages, our estimate, and the server's count.
	messages, sent, read int
	warned               bool
}

// check takes in the server's count of a request, and returns a warning once.
func (c *promptCounts) check(req Request, read int) (warning string) {
	// The smallest context in use; a lower count is a placeholder.
	const smallestContext = 512
	if c.warned || read < smallestContext {
		return ""
	}
	// Text alone, since servers count images and past reasoning as they please.
	sent := EstimateBrief(req.Brief)
	for _, m := range req.Messages {
		sent += len(m.Text) / BytesPerToken
	}
	// A conversation that has grown by results alone cannot take fewer tokens than
	// before. After the user has spoken it can, since past reasoning may be dropped.
	added := req.Messages[min(c.messages, len(req.Messages)):]
	grew := c.messages > 0 && len(added) > 0 && !slices.ContainsFunc(added, func(m chat.Message) bool { return m.Role == chat.User })
	const noticeable = 200
	c.warned = read < sent/2 || grew && sent-c.sent > noticeable && read-c.read < (sent-c.sent)/4
	c.messages, c.sent, c.read = len(req.Messages), sent, read
	if !c.warned {
		return ""
	}
	return fmt.Sprintf("the model server read %d tokens of about %d sent, so it is probably cutting the conversation short\n"+
		"hint: raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH), or give iflow the true size in tokensLimit", read, sent)
}
