package scripted

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	tools   = `{"tools":[{}],"messages":[`
	opening = `{"role":"system","content":"s"},{"role":"user","content":"u"}`
	asking  = `,{"role":"assistant","content":null,"tool_calls":[{"id":"call_0_0","function":{"arguments":"{}"}}]}`
	result  = `,{"role":"tool","tool_call_id":"call_0_0","content":"Linux"}`
)

// One server takes the requests in turn, so each is also read against the last.
func TestServer(t *testing.T) {
	tests := []struct {
		name, body string
		status     int
		want       string
	}{
		{"first step", tools + opening, 200, "uname"},
		{"second step", tools + opening + asking + result, 200, "This is Linux"},
		{"past the end", tools + opening + asking + result + `,{"role":"assistant","content":"a"}`, 400, "script has ended"},
		{"another run", tools + opening, 200, "uname"},
		{"unanswered call", tools + opening + asking, 400, "has no result"},
		{"answered twice", tools + opening + asking + result + result, 400, "no call"},
		{"unexpected result", tools + opening + asking + strings.Replace(result, "Linux", "Plan 9", 1), 400, "Plan 9"},
		{"broken arguments", tools + opening + strings.Replace(asking, `"{}"`, `"{"`, 1) + result, 400, "arguments in JSON"},
		{"empty reply", tools + opening + `,{"role":"assistant","content":""}`, 400, "needs content"},
		{"second system message", tools + opening + "," + opening, 400, "one system message"},
		{"empty tools", `{"tools":[],"messages":[` + opening, 400, "left out"},
		{"no tools", `{"messages":[` + opening, 200, Summary},
	}
	s := New(Shell("uname"), Say("This is {{result}}").Expecting("Linux"))
	for _, tt := range tests {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(tt.body+"]}")))
		if w.Code != tt.status || !strings.Contains(w.Body.String(), tt.want) {
			t.Errorf("%s: got %d %s", tt.name, w.Code, w.Body)
		}
	}
	requests := s.Requests()
	for i, tt := range tests {
		if got := string(requests[i].Body); got != tt.body+"]}" {
			t.Errorf("%s was recorded as %s", tt.name, got)
		}
	}
}
