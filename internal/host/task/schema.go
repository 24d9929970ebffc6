package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/shared/hint"
)

// ErrSchema means that the model's answer did not fit the [Schema], however often it was sent back.
var ErrSchema = errors.New("the answer does not fit the schema")

// Schema is the form that the answer to a prompt must have. The model is told of it and its
// answer is checked here, so that it works with every server.
type Schema struct {
	text     []byte
	resolved *jsonschema.Resolved
}

// ParseSchema reads a JSON Schema from the file called name. It fetches no reference.
func ParseSchema(name string, data []byte) (*Schema, error) {
	doc, err := jsonc.Parse(name, data)
	if err != nil {
		return nil, fmt.Errorf("%w: --output-schema: %w", ErrInput, err)
	}
	root := hujson.Value{Value: doc.Root()}
	root.Minimize()
	s, schema := &Schema{text: root.Pack()}, new(jsonschema.Schema)
	if err = json.Unmarshal(s.text, schema); err == nil {
		// The library takes each draft under one spelling only.
		if strings.Contains(schema.Schema, "/draft-0") {
			schema.Schema = "http://json-schema.org/draft-07/schema#"
		} else {
			schema.Schema = ""
		}
		s.resolved, err = schema.Resolve(nil)
	}
	if err != nil {
		return nil, hint.Errorf("%w: --output-schema: %s: %w", ErrInput, name, err).Try("give a JSON Schema of draft 7 or 2020-12 that refers to no other file")
	}
	return s, nil
}

func (s *Schema) instructions() string {
	return "A program reads your last reply. Make that one JSON value with nothing around it, which fits this JSON Schema: " + string(s.text)
}

// check returns the value in an answer, which models like to put in a fence.
func (s *Schema) check(answer string) (json.RawMessage, error) {
	if _, fenced, found := strings.Cut(answer, "```"); found && !json.Valid([]byte(answer)) {
		_, fenced, _ = strings.Cut(fenced, "\n")
		answer = fenced[:max(0, strings.LastIndex(fenced, "```"))]
	}
	var value any
	if err := json.Unmarshal([]byte(answer), &value); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(answer)) // it has just been decoded
	return compact.Bytes(), s.resolved.Validate(value)
}
