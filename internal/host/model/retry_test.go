package model

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestErrors(t *testing.T) {
	tests := []struct {
		name     string
		answer   http.HandlerFunc
		says     string
		is       error
		attempts int
	}{
		{"object", answer(401, `{"error":{"message":"bad key","code":"invalid_api_key"}}`), ": bad key", ErrAuth, 1},
		{"array", answer(400, `[{"error":{"code":400,"message":"API key not valid"}}]`), ": API key not valid", ErrAuth, 1},
		{"string", answer(404, `{"error":"no such model"}`), ": no such model", nil, 1},
		{"top-level message", answer(400, `{"message":"maximum context length is 8","code":400}`), ": maximum context", ErrTooLong, 1},
		{"large body", answer(413, ""), "413", ErrTooLong, 1},
		{"HTML", answer(502, "<html><title>Gateway down</title></html>"), ": Gateway down", nil, maxAttempts},
		{"time-out", answer(408, ""), "408", nil, maxAttempts},
		{"rate limit", answer(429, `{"error":{"message":"slow down"}}`), ": slow down", nil, maxAttempts},
		{"quota", answer(429, `{"error":{"message":"pay","type":"insufficient_quota"}}`), "used up", nil, 1},
		{"blocked key under 200", ok(`{"status":"434","msg":"blocked","body":null}`), ": blocked", ErrAuth, 1},
		{"rate limit under 200", ok(`{"status":"449","msg":"wait"}`), ": wait", nil, maxAttempts},
		{"error under 200", ok(`{"error":{"message":"nope"}}`), ": nope", nil, 1},
		{"error in a chunk", ok(textOf("a") + event(`{"error":{"message":"nope"}}`) + done), ": nope", nil, 1},
		{"status in a chunk", ok(event(`{"status":"438","msg":"blocked"}`) + done), ": blocked", ErrAuth, 1},
		{"error line", ok(`error: {"code":400,"message":"exceeds the context size"}` + "\n\n" + done), ": exceeds", ErrTooLong, 1},
		{"error event", ok("event: error\n" + event(`"nope"`)), ": nope", nil, 1},
		{"web page", ok("<html><title>Welcome</title></html>"), "not a chat completion: Welcome", nil, 1},
		{"empty body", ok(""), "ended before", nil, fewAttempts},
		{"DONE alone", ok(done), "ended before", nil, fewAttempts},
		{"neither DONE nor a finish", ok(textOf("a")), "ended before", nil, fewAttempts},
		{"filtered", ok(finish("content_filter") + done), "content filter", nil, 1},
		{"calls as text", ok(textOf(`<tool_call>{"name":"f"}</tool_call>`) + done), "--tool-call-parser", nil, fewAttempts},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := serve(t, tt.answer)
			p := s.probe(t)
			p.mustFail(t, tt.says)
			for _, known := range []error{ErrAuth, ErrTooLong} {
				if errors.Is(p.err, known) != errors.Is(tt.is, known) {
					t.Errorf("errors.Is(%v, %v) is wrong", p.err, known)
				}
			}
			if n := len(s.received()); n != tt.attempts {
				t.Errorf("%d attempts, want %d", n, tt.attempts)
			}
		})
	}
}

func TestWaits(t *testing.T) {
	tests := []struct {
		header, value string
		least, most   time.Duration
	}{
		{"Retry-After", "7", 7 * time.Second, 7 * time.Second},
		{"Retry-After-Ms", "250", 250 * time.Millisecond, 250 * time.Millisecond},
		{"Retry-After", "86400", maxRetryAfter, maxRetryAfter},
		{"Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT", maxRetryAfter, maxRetryAfter},
		{"Retry-After", "Sat, 01 Jan 2000 00:00:00 GMT", 0, 0},
		{"Retry-After", "soon", 375 * time.Millisecond, 626 * time.Millisecond},
	}
	for _, tt := range tests {
		p := serve(t, answer(429, "", tt.header, tt.value), hello).probe(t)
		res := p.mustSend(t)
		if res.Attempts != 2 || len(p.notices) != 1 || p.waits[0] < tt.least || p.waits[0] > tt.most {
			t.Errorf("%s: %s: waits %v, notices %q", tt.header, tt.value, p.waits, p.notices)
		}
	}

	p := serve(t, answer(503, "")).probe(t)
	p.mustFail(t, "503")
	if last := p.waits[len(p.waits)-1]; last < 20*time.Second || last > 40*time.Second {
		t.Errorf("the waits are %v", p.waits)
	}
}

func TestRetryRepeatsNothingShown(t *testing.T) {
	for second, want := range map[string]string{"one two": "one two", "other": "one\nother"} {
		p := serve(t, then(textOf("one"), hangUp), ok(textOf(second)+done)).probe(t)
		if got := p.mustSend(t).Message.Text; got != second || p.shown != want {
			t.Errorf("the reply is %q, shown as %q, want %q", got, p.shown, want)
		}
	}
}

func TestStall(t *testing.T) {
	for _, stall := range []http.HandlerFunc{hang, then(callOf("", "f", "{}"), hang)} {
		newProbe(t, Config{BaseURL: serve(t, stall).URL, StallTimeout: 20 * time.Millisecond}).mustFail(t, "sent nothing")
	}
	if got := serve(t, then(textOf("hi")+done, hang)).probe(t).mustSend(t).Message.Text; got != "hi" {
		t.Errorf("a stream left open after DONE gave %q", got)
	}
}

func TestWatchdogSparesASlowReply(t *testing.T) {
	for _, chunks := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, w := newWatchdog(t.Context(), time.Minute)
			defer w.stop()
			for range 20 {
				time.Sleep(50 * time.Second)
				_, _ = w.Write([]byte(":\n"))
				if chunks {
					w.progress()
				}
			}
			if alive := ctx.Err() == nil; alive != chunks {
				t.Errorf("with chunks %t, alive is %t", chunks, alive)
			}
		})
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	res, err := serve(t, then(textOf("hi"), hang)).probe(t).Complete(ctx, Request{OnText: func(string) { cancel() }})
	if !errors.Is(err, context.Canceled) || res.Attempts != 1 {
		t.Errorf("got %+v, %v", res, err)
	}
}
