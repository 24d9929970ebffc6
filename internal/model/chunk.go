package model

import (
	"encoding/json"
	"strings"
)

// chunk is one event of a streamed reply, or all of a reply that is not streamed.
type chunk struct {
	problem
	Choices []struct {
		Delta        delta  `json:"delta"`
		Message      *delta `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *wireUsage `json:"usage"`
}

type delta struct {
	Content          content           `json:"content"`
	Refusal          loose             `json:"refusal"`
	ReasoningContent loose             `json:"reasoning_content"`
	Reasoning        loose             `json:"reasoning"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details"`
	Calls            []callDelta       `json:"tool_calls"`
}

type callDelta struct {
	Index    *int  `json:"index"`
	ID       loose `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments loose  `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

func parseChunk(data []byte) (chunk, error) {
	var c chunk
	err := json.Unmarshal(data, &c)
	return c, err
}

// failed reports whether the chunk is an error in spite of HTTP status 200.
func (c chunk) failed() bool {
	if c.wrapsError() || c.status() != 0 {
		return true
	}
	saysFine := c.Status == "0" || c.Status == "200"
	return c.Choices == nil && c.Usage == nil && c.Message+c.Msg+c.Detail != "" && !saysFine
}

// loose is a field that should be a string. Null is empty, and any other value
// is kept as its JSON.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = loose(data)
	return nil
}

// content is text that comes as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return (*loose)(c).UnmarshalJSON(data)
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	*c = content(text.String())
	return err
}
