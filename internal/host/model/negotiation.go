package model

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// maxConcessions bounds the changes to one request. Each tool may take three.
const maxConcessions = 60

// negotiation finds the form in which a server takes one request.
type negotiation struct {
	outgoing
	client *Client
	req    Request
	body   []byte

	before dialect
	met    []demand
}

// newNegotiation begins with what the server last accepted. The caller holds c.mu.
func newNegotiation(c *Client, req Request) *negotiation {
	return &negotiation{client: c, req: req, before: c.dialect,
		outgoing: outgoing{Config: &c.config, facts: c.facts, dialect: c.dialect, system: req.Brief.System, messages: req.Messages}}
}

func (n *negotiation) begin() (err error) {
	n.body, err = n.encode(&n.outgoing)
	return err
}

func (n *negotiation) encode(o *outgoing) ([]byte, error) {
	o.tools = o.dialect.offer(n.req.Brief.Tools)
	return n.client.encoder.encode(n.client.codec, *o)
}

// concede changes the request so as to avoid f, and reports whether it could.
func (n *negotiation) concede(f *fault) bool {
	// llama.cpp answers 500 to what it does not support, and OpenAI 404 to an item that it has not stored.
	if !slices.Contains([]kind{refused, busy, notFound, tooLong}, f.kind) || f.status == http.StatusTooManyRequests || len(n.met) == maxConcessions {
		return false
	}
	remedies := slices.DeleteFunc(slices.Clone(demands), func(d demand) bool { return !mentions(f.said, d.words...) })
	if len(remedies) == 0 && f.kind == refused {
		remedies = lastResorts
	}
	for _, d := range remedies {
		next := n.outgoing
		next.dialect.schemas = maps.Clone(next.dialect.schemas)
		d.meet(&next, f.said)
		if body, err := n.encode(&next); err == nil && !bytes.Equal(body, n.body) {
			n.outgoing, n.body, n.met = next, body, append(n.met, d)
			return true
		}
	}
	return false
}

// notices say what the user has lost by the form that the server took.
func (n *negotiation) notices() (notices []string) {
	if n.met == nil {
		return nil
	}
	for _, d := range n.met {
		notices = append(notices, d.notice)
	}
	var simplified, leftOut []string
	for _, was := range n.before.offer(n.req.Brief.Tools) {
		if i := slices.IndexFunc(n.tools, named(was.Name)); i < 0 {
			leftOut = append(leftOut, was.Name)
		} else if !bytes.Equal(n.tools[i].Parameters, was.Parameters) {
			simplified = append(simplified, was.Name)
		}
	}
	if simplified != nil {
		notices = append(notices, fmt.Sprintf("the model server refused a tool's schema, so it gets a simpler one for %s", strings.Join(simplified, ", ")))
	}
	if leftOut != nil {
		notices = append(notices, fmt.Sprintf("the model server refused some tools, so the model does not get %s\n"+
			"hint: choose which tools to offer with a server's includeTools, or with excludeTools", strings.Join(leftOut, ", ")))
	}
	return notices
}
