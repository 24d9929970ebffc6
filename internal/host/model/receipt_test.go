package model

import "testing"

var answers = []struct {
	protocol Protocol
	answer   string
	want     Usage
}{
	{Anthropic, `data: {"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300,"output_tokens":1}}}` + "\r\n\r\n" +
		`data: {"type":"message_delta","usage":{"output_tokens":7}}`, Usage{Prompt: 321, Cached: 20, CacheWritten: 300, Completion: 7}},
	{Anthropic, `data: {"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1}}}` + "\n" + `data: {"delta":{"text":"broken off here."}}`, Usage{Prompt: 9, Completion: 4}},
	{Responses, `data: {"response":{"usage":null}}` + "\n" + `data: {"response":{"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":2}}}`,
		Usage{Prompt: 9, Cached: 4, Completion: 2}},
	{Gemini, `[{"usageMetadata":{"promptTokenCount":9}},` + "\n" + `{"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":2,"thoughtsTokenCount":5}}]`,
		Usage{Prompt: 9, Completion: 7, Reasoning: 5}},
	// The model's own words are not the server's count.
	{Chat, `data: {"choices":[{"delta":{"content":"\"usage\":{\"prompt_tokens\":1}"}}]}`, Usage{Prompt: 100, Completion: 7}},
	{Chat, "", Usage{Prompt: 100}},
}

func TestReceipt(t *testing.T) {
	for _, c := range answers {
		r := Receipt{Protocol: c.protocol, Sent: 400}
		for i := range len(c.answer) {
			_, _ = r.Write([]byte{c.answer[i]})
		}
		if got := r.Total(); got.Usage != c.want || got.Priced {
			t.Errorf("%s: got %+v", c.answer, got)
		}
	}
}

func FuzzReceipt(f *testing.F) {
	for _, c := range answers {
		f.Add(string(c.protocol), []byte(c.answer))
	}
	f.Fuzz(func(t *testing.T, protocol string, answer []byte) {
		r := Receipt{Protocol: Protocol(protocol), Sent: 400, Price: &Price{Input: 1, Output: 1}, answer: answer}
		if got := r.Total(); got.Cost < 0 || got.Usage.Prompt <= 0 || !got.Priced {
			t.Errorf("got %+v", got)
		}
	})
}
