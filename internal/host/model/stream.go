package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

const (
	// maxStream bounds a reply on the wire, where each token has its wrapping.
	maxStream = 128 << 20
	maxLine   = 16 << 20
)

// read takes in a response body, and calls progress for each chunk.
//
// It is no standard reader of server-sent events, which would have to discard
// what servers put their errors in: "error:" lines, and bare JSON in or in
// place of the stream.
func (r *reply) read(d decoder, body io.Reader, progress func()) *fault {
	limited := &io.LimitedReader{R: body, N: maxStream}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxLine)
	s := eventReader{reply: r, decoder: d, progress: progress}
	for !r.done && lines.Scan() {
		if f := s.line(lines.Bytes()); f != nil {
			return f
		}
	}
	err := lines.Err()
	switch {
	case r.done:
	case limited.N == 0 || errors.Is(err, bufio.ErrTooLong):
		return oversizedFault()
	case err != nil && r.finish == "":
		return &fault{kind: dropped, message: "the reply broke off: " + err.Error()}
	}
	return s.end()
}

// eventReader feeds the lines of a body to a reply.
type eventReader struct {
	reply    *reply
	decoder  decoder
	progress func()

	isError bool   // the current event is named "error"
	data    []byte // the current event's data, until it is whole
	stray   []byte // lines that belong to no event
}

func (s *eventReader) line(line []byte) *fault {
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	if len(line) == 0 {
		return s.endEvent()
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "", "id", "retry":
	case "event":
		s.isError = string(value) == "error"
	case "error":
		return bodyFault(0, value)
	case "data":
		return s.addData(value)
	default:
		s.stray = append(append(s.stray, line...), '\n')
	}
	return nil
}

func (s *eventReader) addData(value []byte) *fault {
	if s.isError {
		return bodyFault(0, value)
	}
	if string(value) == "[DONE]" {
		s.reply.done = true
		return nil
	}
	// A chunk nearly always fits one line, and a blank one may never follow.
	if len(s.data) == 0 && json.Valid(value) {
		return s.add(value)
	}
	s.data = append(append(s.data, value...), '\n')
	return nil
}

func (s *eventReader) endEvent() *fault {
	data := bytes.TrimSpace(s.data)
	s.data, s.isError = nil, false
	if len(data) == 0 {
		return nil
	}
	return s.add(data)
}

func (s *eventReader) add(data []byte) *fault {
	if f := s.decoder.decode(data); f != nil {
		return f
	}
	if s.reply.oversized() {
		return oversizedFault()
	}
	if !s.reply.idle {
		s.progress()
	}
	return nil
}

func malformed(err error) *fault {
	return &fault{kind: dropped, message: "a part of the reply is malformed: " + err.Error()}
}

// end judges the body once there is no more of it.
func (s *eventReader) end() *fault {
	if f := s.endEvent(); f != nil {
		return f
	}
	r := s.reply
	if stray := bytes.TrimSpace(s.stray); len(stray) > 0 {
		// An error, or the whole reply from a server that does not stream.
		streamed := r.begun
		if isObject(string(stray)) {
			if f := s.add(stray); f != nil {
				return f
			}
			r.done = r.done || !streamed
		}
		if !r.begun {
			f := bodyFault(0, stray)
			if f.kind == refused && f.status == 0 {
				f.kind, f.message = notFound, "the answer is not a chat completion: "+f.message
			}
			return f
		}
	}
	if !r.begun || !r.done && r.finish == "" {
		return &fault{kind: dropped, message: "the reply ended before it was complete"}
	}
	return nil
}
