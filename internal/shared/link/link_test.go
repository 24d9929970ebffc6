package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"iflow/agent/memory"
	"iflow/internal/shared/chat"
)

func framed(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func TestBadMessagesEndTheRun(t *testing.T) {
	type misbehaviour = func(net.Conn, *yamux.Session, *yamux.Stream)
	requests := func(frame []byte) misbehaviour {
		return func(_ net.Conn, mux *yamux.Session, prompt *yamux.Stream) {
			stream := must(mux.OpenStream())
			_, _ = stream.Write(frame)
			if _, err := readFrame[response[chat.Reply]](stream); err == nil {
				_ = respond(prompt, none{}, nil)
			}
		}
	}
	answers := func(frame []byte) misbehaviour {
		return func(_ net.Conn, _ *yamux.Session, prompt *yamux.Stream) { _, _ = prompt.Write(frame) }
	}
	huge := binary.BigEndian.AppendUint32(nil, maxMessage+1)
	for _, test := range []struct {
		name      string
		misbehave misbehaviour
		want      string
	}{
		{"a proper request", requests(framed(`{"complete":{}}`)), ""},
		{"an oversized request", requests(huge), "the limit is"},
		{"a malformed request", requests(framed(`{"complete":`)), "unexpected end of JSON"},
		{"a mistyped request", requests(framed(`{"listening":70000}`)), "70000"},
		{"an unknown request", requests(framed(`{"readKey":{}}`)), "an unknown request"},
		{"a request with many commas", requests(framed(`{"complete":{"text":"\"` + strings.Repeat(",", maxValues) + `"}}`)), ""},
		{"a request with many values", requests(framed(`{"report":{"text":"\\","images":[` + strings.Repeat("{},", maxValues) + `{}]}}`)), "values"},
		{"a proper answer", answers(framed(`{}`)), ""},
		{"an oversized answer", answers(huge), "the limit is"},
		{"a malformed answer", answers(framed(`nonsense`)), "invalid character"},
		{"stray text", func(wire net.Conn, _ *yamux.Session, _ *yamux.Stream) {
			_, _ = io.WriteString(wire, "Welcome to the container\n")
		}, "invalid protocol version"},
		{"a flood of calls", func(_ net.Conn, mux *yamux.Session, _ *yamux.Stream) {
			for range maxOpenCalls + 1 {
				_, _ = mux.OpenStream()
			}
		}, "calls are open"},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := rogue(t, test.misbehave)
			err := g.Prompt(t.Context(), parrot, "hello")
			if test.want == "" {
				if err != nil {
					t.Fatal(err)
				}
				return
			}
			if !errors.Is(err, ErrProtocol) || !strings.Contains(err.Error(), test.want) {
				t.Fatalf("got %v, want a protocol error with %q", err, test.want)
			}
			if again := g.Prompt(t.Context(), parrot, "hello"); !errors.Is(again, ErrProtocol) {
				t.Errorf("the next prompt got %v, so the link is not broken for good", again)
			}
		})
	}
}

func TestAGuestThatDies(t *testing.T) {
	g := rogue(t, func(wire net.Conn, _ *yamux.Session, _ *yamux.Stream) { wire.Close() })
	if err := g.Prompt(t.Context(), parrot, "hello"); !errors.Is(err, ErrClosed) {
		t.Fatalf("got %v, want ErrClosed", err)
	}
}

func TestErrorsFromTheGuestAreBoundedText(t *testing.T) {
	g := join(t, &fakeGuest{prompt: func(context.Context, string) error {
		return errors.New("bad\x1b[2J news" + strings.Repeat(".", 2*maxError))
	}})
	if text := g.Prompt(t.Context(), parrot, "").Error(); !strings.HasPrefix(text, "bad news") || len(text) > maxError {
		t.Fatalf("got %d bytes: %.20q", len(text), text)
	}
}

func TestAnOversizedResultIsNamed(t *testing.T) {
	f := new(fakeGuest)
	f.prompt = func(ctx context.Context, _ string) error {
		return f.host.Report(ctx, chat.Result{Text: strings.Repeat("x", maxMessage)})
	}
	if err := join(t, f).Prompt(t.Context(), parrot, ""); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Fatalf("got %v", err)
	}
}

func TestTheModelIsReachedOnlyDuringAPrompt(t *testing.T) {
	f := new(fakeGuest)
	f.prompt = func(ctx context.Context, prompt string) error {
		reply, err := f.host.Complete(ctx, chat.Turn{Text: prompt})
		if err == nil && reply.Calls[0].ID != prompt {
			t.Errorf("got the reply %v", reply)
		}
		return err
	}
	if err := join(t, f).Prompt(t.Context(), parrot, "hello"); err != nil {
		t.Fatal(err)
	}
	if err := f.prompt(t.Context(), "again"); err == nil || !strings.Contains(err.Error(), "no prompt") {
		t.Fatalf("after the prompt: got %v", err)
	}
}

func TestACallCannotOutlastItsPrompt(t *testing.T) {
	called := make(chan struct{})
	f := new(fakeGuest)
	f.prompt = func(context.Context, string) error {
		go func() { _, _ = f.host.Complete(t.Context(), chat.Turn{}) }()
		<-called
		return nil
	}
	var ended atomic.Bool
	err := join(t, f).Prompt(t.Context(), completer(func(ctx context.Context, _ chat.Turn) (chat.Reply, error) {
		close(called)
		<-ctx.Done()
		ended.Store(true)
		return chat.Reply{}, ctx.Err()
	}), "")
	if err != nil || !ended.Load() {
		t.Fatalf("error %v; call ended: %v", err, ended.Load())
	}
}

func TestCancellingAPromptReachesTheGuestAndKeepsTheLink(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	woundDown := make(chan error, 1)
	f := new(fakeGuest)
	f.prompt = func(ctx context.Context, prompt string) error {
		if prompt == "wait" {
			cancel()
			<-ctx.Done()
			woundDown <- f.host.Report(t.Context(), chat.Result{Failure: chat.Cancelled})
		}
		return ctx.Err()
	}
	g := join(t, f)
	if err := g.Prompt(ctx, parrot, "wait"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if err := <-woundDown; err != nil {
		t.Errorf("the last report: %v", err)
	}
	if err := g.Prompt(t.Context(), parrot, "go"); err != nil {
		t.Errorf("the next prompt: %v", err)
	}
}

func TestCancellingWorksWhenTheGuestDoesNotRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	g := rogue(t, func(net.Conn, *yamux.Session, *yamux.Stream) { cancel() })
	if err := g.Prompt(ctx, parrot, strings.Repeat("x", 4<<20)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAGuestThatStopsAnsweringIsGivenUp(t *testing.T) {
	defer func() { answerLimit = answerTimeout }()
	for name, request := range map[string]func(*Guest) error{
		"Forward": func(g *Guest) error { return g.Forward(t.Context(), Destination{"localhost", 80}) },
		"Recall": func(g *Guest) error {
			_, err := g.Recall(t.Context(), memory.Query{})
			return err
		},
		"Alone": func(g *Guest) error {
			_, err := g.Alone(t.Context())
			return err
		},
	} {
		answerLimit = answerTimeout
		if err := request(join(t, new(fakeGuest))); err != nil {
			t.Errorf("%s of a guest that answers: %v", name, err)
		}
		answerLimit = 20 * time.Millisecond
		// It hangs up when the host does, which spares the test the wait for that.
		silent := rogue(t, func(_ net.Conn, _ *yamux.Session, request *yamux.Stream) {
			_, _ = io.Copy(io.Discard, request)
			request.Close()
		})
		if err := request(silent); !errors.Is(err, errLateAnswer) {
			t.Errorf("%s of one that does not: %v", name, err)
		}
	}
}

func TestVersionsMustAgree(t *testing.T) {
	g := join(t, new(fakeGuest))
	_, err := call[none](t.Context(), g.end, toGuest{Start: &start{Version: Version + 1}})
	if err == nil || !strings.Contains(err.Error(), "same source") {
		t.Fatalf("got %v", err)
	}
}

func TestExecRejectsAnImpossibleStatus(t *testing.T) {
	for status, want := range map[int]error{255: nil, 256: ErrProtocol, -1: ErrProtocol} {
		g := join(t, &fakeGuest{exec: func(context.Context, Stdio) (int, error) { return status, nil }})
		if _, err := g.Exec(t.Context(), Command{}, Stdio{}); !errors.Is(err, want) {
			t.Errorf("status %d: got %v, want %v", status, err, want)
		}
	}
}

func TestExecEndsWhenNobodyReadsItsOutput(t *testing.T) {
	g := join(t, &fakeGuest{exec: func(ctx context.Context, stdio Stdio) (int, error) {
		for ctx.Err() == nil {
			_, _ = stdio.Out.Write(make([]byte, 1<<20))
		}
		return 0, nil
	}})
	reader, out := io.Pipe()
	reader.Close()
	if _, err := g.Exec(t.Context(), Command{}, Stdio{Out: out}); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v", err)
	}
}

func FuzzReadFrame(f *testing.F) {
	for _, body := range []string{
		``, `null`, `{}`, `{"complete":{"text":"hi"}}`, `{"dial":{"host":"a","port":1,"http":true}}`,
		`{"report":{"callId":"1","text":"\ud800","images":[{}]}}`, `{"listening":-1}`,
	} {
		f.Add(append(framed(body), "rest"...))
	}
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		reader := bytes.NewReader(data)
		message, err := readFrame[toHost](reader)
		if err != nil {
			if !errors.Is(err, ErrProtocol) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return
		}
		if read, want := len(data)-reader.Len(), 4+int(binary.BigEndian.Uint32(data)); read != want {
			t.Fatalf("read %d bytes of a frame of %d", read, want)
		}
		once := must(encode(message))
		if twice := must(encode(must(readFrame[toHost](bytes.NewReader(once))))); !bytes.Equal(once, twice) {
			t.Fatalf("%s came back as %s", once, twice)
		}
	})
}

// This cannot use synctest: yamux keeps timers in a pool, and a later test would die of one from the bubble.
func TestASandboxThatNeverStartsIsGivenUp(t *testing.T) {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	if _, err := connectWithin(t.Context(), near, Setup{}, time.Millisecond); !errors.Is(err, errLateStart) {
		t.Errorf("got %v", err)
	}
}
