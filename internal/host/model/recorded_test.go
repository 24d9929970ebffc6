package model

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

// testdata/recorded holds what llama.cpp's server (b9222) replied, byte for byte, when
// SmolLM2-1.7B-Instruct was asked for the word in a file. TestSlowRealModelOverEachProtocol
// in cmd/iflow makes the files. The values here are read from them.
func TestRecordedConversations(t *testing.T) {
	for _, c := range []struct {
		protocol Protocol
		callID   string
		cached   int // in the first request
	}{
		{Chat, "SuFOSbCQ2mmZ2VygFNYb1ewq2T9e8me5", 0},
		{Responses, "fc_AK16GtTdcyE8tnaTbcMj4bsZHQkQUCYq", 1301},
		{Anthropic, "Ef6fUBlcS8AlAiYCPnSYfF45cuRHRD90", 1301},
	} {
		t.Run(string(c.protocol), func(t *testing.T) {
			s := serve(t, recording(t, c.protocol, 1), recording(t, c.protocol, 2))
			p := newProbe(t, Config{BaseURL: s.URL + "/v1", Protocol: c.protocol})

			first := p.mustSend(t)
			calls := first.Message.Calls
			if len(calls) != 1 || calls[0].ID != c.callID || calls[0].Name != "read_file" || calls[0].Args != `{"file_path": "word.txt"}` || first.Message.Text != "" {
				t.Fatalf("the first reply is %+v", first.Message)
			}
			if want := (Usage{Prompt: 1302, Cached: c.cached, Completion: 35}); first.Usage != want {
				t.Errorf("its usage is %+v, want %+v", first.Usage, want)
			}

			second := p.mustSend(t, first.Message, chat.Message{Role: chat.ToolRole, CallID: c.callID, Text: "The word is marmalade.\n"})
			if want := "The word is indeed marmalade."; second.Message.Text != want || p.shown != want || len(second.Message.Calls) != 0 {
				t.Errorf("the second reply is %+v, shown as %q", second.Message, p.shown)
			}
			if want := (Usage{Prompt: 1361, Cached: 1336, Completion: 10}); second.Usage != want {
				t.Errorf("its usage is %+v, want %+v", second.Usage, want)
			}
			if sent := s.received(); len(sent) != 2 || strings.Count(sent[1].body, c.callID) != 2 {
				t.Errorf("want two requests, with the call's id on the call and on its result; got %+v", sent)
			}
		})
	}
}

func recording(t *testing.T, protocol Protocol, n int) http.HandlerFunc {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("testdata/recorded/%s-%d.sse", protocol, n))
	if err != nil {
		t.Fatal(err)
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(data)
	}
}
