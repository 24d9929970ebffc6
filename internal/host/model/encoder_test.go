package model

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"iflow/internal/shared/chat"
)

func TestWhatAnEncoderKeepsChangesNothing(t *testing.T) {
	for protocol := range codecs {
		t.Run(string(protocol), func(t *testing.T) { testEncoder(t, protocol) })
	}
}

func testEncoder(t *testing.T, protocol Protocol) {
	random := rand.New(rand.NewPCG(1, 2))
	var (
		kept encoder
		req  Request
		d    dialect
	)
	for step := range 700 {
		text := fmt.Sprint(step)
		m := chat.Message{Role: []chat.Role{chat.User, chat.Assistant, chat.ToolRole}[random.IntN(3)], Text: text, Calls: []chat.Call{{Args: "{}"}}}
		if random.IntN(2) == 0 {
			m.Images = []chat.Image{{Data: []byte(text)}}
		}
		req.Messages = append(req.Messages, m)
		switch i := random.IntN(len(req.Messages)); random.IntN(12) {
		case 0:
			req.Messages = req.Messages[:i]
		case 1:
			req.Messages[i].Calls[0].Args = `{"n":` + text + "}"
		case 2:
			req.Messages[i].Images = nil
		case 3:
			req.Messages[i].Reasoning = text
		case 4:
			d.noImages = !d.noImages
		case 5:
			req.Brief.System = text[:random.IntN(2)]
		}
		o := outgoing{Config: &Config{Model: "m", Protocol: protocol}, dialect: d, system: req.Brief.System, messages: req.Messages}
		got, err := kept.encode(codecs[protocol], o)
		if want, _ := new(encoder).encode(codecs[protocol], o); err != nil || string(got) != string(want) || !json.Valid(got) {
			t.Fatalf("step %d: %v\n got %s\nwant %s", step, err, got, want)
		}
	}
}
