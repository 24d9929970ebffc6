package editor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/shared/hint"
)

// maxLineBytes is the library's limit.
const maxLineBytes = 10 << 20

// wire stands between the editor and the library, for what that does not do. The
// library answers no line that it cannot read, hangs up at a long one, gives its own
// errors no next step, and does not say when a response has been sent.
type wire struct {
	// vetted is what the library reads.
	vetted *io.PipeReader
	pass   *io.PipeWriter
	// opened is told of a session once the editor has the response that opens it.
	opened func(acp.SessionId)
	ended  chan error

	writing sync.Mutex
	out     io.Writer

	mu       sync.Mutex
	requests map[string]envelope // those without a response, by ID
	answered *sync.Cond
}

// envelope is as much of a message as the wire reads.
type envelope struct {
	Version string            `json:"jsonrpc"`
	ID      *json.RawMessage  `json:"id"`
	Method  string            `json:"method,omitempty"`
	Params  json.RawMessage   `json:"params,omitempty"`
	Result  json.RawMessage   `json:"result,omitempty"`
	Error   *acp.RequestError `json:"error,omitempty"`
}

// key is the ID as the library writes it back.
func (e envelope) key() string {
	id, _ := json.Marshal(e.ID) // it has been parsed
	return string(id)
}

func (e envelope) hasUsableID() bool {
	return e.ID == nil || bytes.ContainsAny((*e.ID)[:1], `"-0123456789`)
}

func newWire(out io.Writer, opened func(acp.SessionId)) *wire {
	w := &wire{out: out, opened: opened, ended: make(chan error, 1), requests: map[string]envelope{}}
	w.vetted, w.pass = io.Pipe()
	w.answered = sync.NewCond(&w.mu)
	return w
}

// serve passes on what the editor sends, until that has gone or ctx ends.
func (w *wire) serve(ctx context.Context, in io.Reader) error {
	defer w.pass.Close()
	go func() {
		lines := bufio.NewReader(in)
		for {
			line, err := lines.ReadBytes('\n')
			if line = bytes.TrimSpace(line); len(line) > 0 {
				w.receive(line)
			}
			if err != nil {
				w.end("standard input", err)
				return
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-w.ended:
		return err
	}
}

func (w *wire) end(stream string, err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		err = nil
	} else {
		err = hint.Errorf("%s: %w", stream, err).Try("start iflow again from the editor")
	}
	select {
	case w.ended <- err:
	default:
	}
}

// settle waits until every request has been answered.
func (w *wire) settle() {
	w.mu.Lock()
	for len(w.requests) > 0 {
		w.answered.Wait()
	}
	w.mu.Unlock()
	w.send(nil) // which waits for the last response to be written
}

func (w *wire) receive(line []byte) {
	const form = `send one object to a line, with "jsonrpc": "2.0", a method, and an id that is a string or a number`
	var m envelope
	err := json.Unmarshal(line, &m)
	_, unparsed := errors.AsType[*json.SyntaxError](err)
	switch {
	case unparsed:
		w.refuse(nil, codeParse, hint.Errorf("a line is not JSON: %w", err).Try(form))
	case !m.hasUsableID():
		w.refuse(nil, codeInvalidRequest, hint.Errorf("%.40s cannot be a request's id", *m.ID).Try(form))
	case err != nil, m.Version != "2.0", m.Method == "" && m.Result == nil && m.Error == nil:
		w.refuse(m.ID, codeInvalidRequest, hint.Errorf("a line is not a message of JSON-RPC 2.0").Try(form))
	case len(line) >= maxLineBytes:
		w.refuse(m.ID, codeInvalidParams, hint.Errorf("%.80s: the message is over the limit of %d MiB", m.Method, maxLineBytes>>20).
			Try("attach less, or save it in the project and name the file"))
	case m.ID != nil && m.Method != "" && !w.expect(m):
		w.refuse(nil, codeInvalidRequest, hint.Errorf("the id %.40s belongs to a request that is still open", *m.ID).Try("give each request its own"))
	default:
		if _, err := w.pass.Write(append(line, '\n')); err != nil && m.Method != "" {
			w.take(m) // the library has been closed
		}
	}
}

func (w *wire) expect(request envelope) (fresh bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, open := w.requests[request.key()]; open {
		return false
	}
	w.requests[request.key()] = request
	return true
}

// take returns the request with a message's ID, which is then no longer open.
func (w *wire) take(m envelope) envelope {
	w.mu.Lock()
	defer w.mu.Unlock()
	request := w.requests[m.key()]
	delete(w.requests, m.key())
	w.answered.Broadcast()
	return request
}

func (w *wire) refuse(id *json.RawMessage, code int, err error) {
	w.send(errorLine(id, code, err))
}

func errorLine(id *json.RawMessage, code int, err error) []byte {
	line, _ := json.Marshal(envelope{Version: "2.0", ID: id, Error: &acp.RequestError{Code: code, Message: err.Error()}}) // of plain values
	return append(line, '\n')
}

func (w *wire) send(line []byte) {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.write(line)
}

func (w *wire) write(line []byte) {
	if _, err := w.out.Write(line); err != nil {
		w.end("standard output", err)
	}
}

// Write takes one whole message of the library's. A failure ends [wire.serve].
func (w *wire) Write(line []byte) (int, error) {
	var m envelope
	if json.Unmarshal(line, &m) != nil || m.Method != "" {
		w.send(line)
		return len(line), nil
	}
	w.writing.Lock() // before the ID is free for another request
	request := w.take(m)
	w.write(reworded(request, m, line))
	w.writing.Unlock()

	switch request.Method {
	case acp.AgentMethodSessionNew, acp.AgentMethodSessionLoad, acp.AgentMethodSessionResume:
		var asked, given struct{ SessionID acp.SessionId }
		if errors.Join(json.Unmarshal(request.Params, &asked), json.Unmarshal(m.Result, &given)) == nil {
			go w.opened(cmp.Or(given.SessionID, asked.SessionID)) // the library holds its lock on writing
		}
	}
	return len(line), nil
}

// reworded returns the line of a response, with a cause and a next step if it is an error of the library's.
func reworded(request, response envelope, line []byte) []byte {
	var data struct{ Error string }
	switch failure := response.Error; {
	case failure == nil:
	case failure.Code == codeNoMethod:
		return errorLine(response.ID, failure.Code, hint.Errorf("%.80q: iflow has no such method", request.Method).Try("keep to what initialize has offered"))
	case failure.Code == codeInvalidParams && json.Unmarshal(failure.Data, &data) == nil:
		if request.Params == nil {
			data.Error = "there are no params"
		} else if strings.Contains(data.Error, "variant for union") {
			data.Error = "an entry of mcpServers, or a block of the prompt, has an unknown type or lacks a required member"
		}
		cause := fmt.Sprintf("%s: %s", request.Method, data.Error)
		return errorLine(response.ID, failure.Code, hint.Errorf("%s", cause).Try("send the params that version 1 of the Agent Client Protocol describes"))
	}
	return line
}
