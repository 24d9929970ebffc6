package model

import (
	"net/http"
	"testing"
	"time"

	"iflow/internal/shared/chat"
)

var greeting = chat.Message{Role: chat.User, Text: "hello"}

func TestALimitOnOneClientHoldsTheOthers(t *testing.T) {
	s := serve(t, answer(429, "", "Retry-After-Ms", "300"), ok(textOf("a")+finish("stop")+done))
	limited, other := s.probe(t), s.probe(t)
	limited.config.Throttle = &Throttle{}
	other.config.Throttle = limited.config.Throttle
	var waited time.Duration
	began := time.Now()
	_, err := limited.Complete(t.Context(), Request{Messages: []chat.Message{greeting}, OnNotice: func(string) {
		other.mustSend(t, greeting)
		waited = time.Since(began)
	}})
	if err != nil || waited < 300*time.Millisecond {
		t.Errorf("the other client had its reply after %s; error %v", waited, err)
	}
}

func TestAClientKeepsTryingWhileOthersGetReplies(t *testing.T) {
	throttle, refusals := &Throttle{}, 0
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if refusals++; refusals > 2*maxAttempts {
			ok(textOf("a")+finish("stop")+done)(w, r)
			return
		}
		throttle.count(1)
		answer(429, "", "Retry-After", "0")(w, r)
	}).probe(t)
	p.config.Throttle = throttle
	p.mustSend(t, greeting)
}
