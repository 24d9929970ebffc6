package session

import (
	"context"
	_ "embed"
	"encoding/json"
	"strings"

	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

//go:embed conseca.md
var consecaInstructions string

const (
	// The check sees this many of the user's latest prompts, each cut to a size.
	consecaPrompts     = 5
	consecaPromptBytes = 8 << 10
	// maxConsecaArgs is the size of the largest call that is checked. Cutting one
	// short could hide the part that matters.
	maxConsecaArgs = 128 << 10
)

// conseca has the model judge a call by the user's words alone, without the tool
// results that may have misled the agent. Any failure asks.
func (s *Session) conseca(ctx context.Context, call policy.Call) (policy.Outcome, string) {
	const failed = "the check of security.enableConseca failed: "
	args := call.JSON()
	if len(args) > maxConsecaArgs {
		return policy.Ask, failed + "the call is too large"
	}
	question, _ := json.Marshal(struct { // of strings and valid JSON
		Requests  []string        `json:"requests"`
		Tool      string          `json:"tool"`
		Arguments json.RawMessage `json:"arguments"`
	}{s.prompts, call.Tool, json.RawMessage(args)})
	text, err := s.consult(ctx, consecaInstructions, string(question))
	if err != nil {
		return policy.Ask, failed + err.Error()
	}
	var answer struct{ Decision, Reason string }
	// Models like to put a fence around JSON.
	if json.NewDecoder(strings.NewReader(text[max(0, strings.IndexByte(text, '{')):])).Decode(&answer) == nil {
		for _, outcome := range []policy.Outcome{policy.Allow, policy.Ask, policy.Deny} {
			if answer.Decision == outcome.String() {
				return outcome, "security.enableConseca objects: " + clip(answer.Reason, 500)
			}
		}
	}
	return policy.Ask, failed + "the model gave no decision"
}

// consult puts a question to the model outside the conversation.
func (s *Session) consult(ctx context.Context, instructions, text string) (string, error) {
	res, err := s.ask(ctx, model.Request{Brief: chat.Brief{System: instructions}, Messages: []chat.Message{{Role: chat.User, Text: text}}})
	return strings.TrimSpace(res.Message.Text), err
}
