package inference

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// This file reads the body of a request, in any of the protocols. A server may take a field's
// name in any case, with or without underscores, so names are compared in that folded form.
//
// A tool passes only if it is known to run in the agent. Other fields pass unless their names
// give them away, since agents send new ones with every release.

var (
	// localTools are the types of the tools that the agent runs. Anthropic's end in a date.
	localTools = strings.Fields(`function custom namespace local_shell apply_patch tool_search computer computer_use_preview
		bash text_editor memory tool_search_tool_regex tool_search_tool_bm25`)
	// toolFields are the signs that a tool without a type is one of those.
	toolFields = strings.Fields(`name function functiondeclarations`)

	// remoteFeatures are parts of the names of a request's or a tool's fields.
	remoteFeatures = strings.Fields(`search retrieval grounding urlcontext browse webfetch googlemaps mcp connector plugin preset
		codeexecution codeinterpreter container datasource webhook callback baseurl apibase`)
	// storedAtVendor are fields of a request that bring in what may have tools of its own.
	storedAtVendor = strings.Fields(`prompt cachedcontent agent`)
	// searchingModels are words in the names of models that go to the web unasked.
	searchingModels = strings.Fields(`search research deepresearch sonar online compound preset`)

	// fileFields take a file's content or its number, and at some servers its URL.
	fileFields = strings.Fields(`data filedata fileid file source image audio video`)

	// inert are the places, as PARENT.FIELD, that hold schemas, a call's arguments, its result or notes.
	// Any name can occur in there, and no server acts on it.
	inert = strings.Fields(`.metadata .clientmetadata content.input input.arguments content.annotations content.citations
		tools.parameters tools.inputschema tools.inputexamples tools.outputschema tools.functiondeclarations function.parameters functions.parameters
		functioncall.args functionresponse.response format.schema outputformat.schema jsonschema.schema
		generationconfig.responseschema generationconfig.responsejsonschema`)
)

// maxDepth is far beyond any protocol's own nesting.
const maxDepth = 32

// request is what a body asks for.
type request struct {
	model string
	// wayOut describes the first thing in it that has the vendor reach another server, if any does.
	wayOut string

	decoder *jsontext.Decoder
}

// readRequest fails for a body that servers could read in different ways.
func readRequest(body []byte) (*request, error) {
	// Half of a surrogate pair, where JavaScript has cut a text, is the vendor's to judge.
	r := &request{decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true))}
	if r.decoder.PeekKind() != '{' {
		return nil, errors.New("its body is not a JSON object")
	}
	if err := r.readValue("", ""); err != nil {
		return nil, fmt.Errorf("its body cannot be judged: %w", err)
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("its body goes on after the JSON object")
	}
	return r, nil
}

func (r *request) found(what, text string) {
	if r.wayOut == "" {
		r.wayOut = fmt.Sprintf("the %s %+.80q", what, text)
	}
}

// readValue reads the value of a field, or one item of it. The request itself has no name.
func (r *request) readValue(parent, field string) error {
	if r.decoder.StackDepth() > maxDepth {
		return errors.New("it is nested too deeply")
	}
	switch r.decoder.PeekKind() {
	case '{':
		return r.readObject(field)
	case '[':
		_, err := r.decoder.ReadToken()
		for err == nil && r.decoder.PeekKind() != ']' {
			err = r.readValue(parent, field)
		}
		if err != nil {
			return err
		}
		_, err = r.decoder.ReadToken()
		return err
	case '"':
		return r.readText(parent, field)
	}
	return r.decoder.SkipValue()
}

func (r *request) readObject(name string) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	fields := make(map[string]bool, 8)
	for r.decoder.PeekKind() != '}' {
		token, err := r.decoder.ReadToken()
		if err != nil {
			return err
		}
		written := token.String()
		field, plain := fold(written)
		if !plain || fields[field] {
			return fmt.Errorf("the field %+.80q could be taken for another", written)
		}
		fields[field] = true
		if err := r.readField(name, field, written); err != nil {
			return err
		}
	}
	if name == "tools" && !fields["type"] && !slices.ContainsFunc(toolFields, func(field string) bool { return fields[field] }) {
		for field := range fields {
			r.found("tool", field)
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *request) readField(parent, field, written string) error {
	// A gateway lays what is in extra_body over the request, and Gemini counts the tokens of a whole one.
	ofRequest := parent == "" || parent == "extrabody" || parent == "generatecontentrequest"
	kind := r.decoder.PeekKind()
	switch isSet := kind != 'n' && kind != 'f'; {
	case !isSet, slices.Contains(inert, parent+"."+field):
		return r.decoder.SkipValue()
	case ofRequest && field == "background":
		return errors.New("what is done in the background has no cost that iflow could count")
	case parent == "tools" && field == "type" && kind != '"':
		return errors.New("a tool's type is not text")
	case (ofRequest || parent == "tools") && containsAny(field, remoteFeatures), ofRequest && slices.Contains(storedAtVendor, field):
		value, err := r.decoder.ReadValue()
		if string(value) != "[]" {
			r.found("field", written)
		}
		return err
	}
	return r.readValue(parent, field)
}

func (r *request) readText(parent, field string) error {
	isLink := strings.HasSuffix(field, "url") || strings.HasSuffix(field, "urls") || strings.HasSuffix(field, "uri") || strings.HasSuffix(field, "uris")
	isTool := field == "tools" || field == "type" && (parent == "tools" || parent == "toolchoice")
	isModel := field == "model" || field == "models" || field == "fallbacks"
	if !isLink && !isTool && !isModel && !slices.Contains(fileFields, field) {
		return r.decoder.SkipValue()
	}
	token, err := r.decoder.ReadToken()
	if err != nil {
		return err
	}
	switch text := token.String(); {
	case isModel:
		if r.checkModel(text); parent == "" && field == "model" {
			r.model = text
		}
	case isTool:
		if kind, _, _ := strings.Cut(text, "_20"); !slices.Contains(localTools, kind) && (parent != "toolchoice" || !slices.Contains(toolChoices, text)) {
			r.found("tool", text)
		}
	case isData(text) || text == "":
	case isLink || strings.Contains(text, "://") && parent+"."+field != "source.data": // which may be a document's text
		r.found("address", text)
	}
	return nil
}

// toolChoices are the types of a tool_choice that name no tool of the vendor's.
var toolChoices = strings.Fields(`auto any none tool allowed_tools`)

// isData reports whether a URL holds its own content. Some gateways fetch any that has another URL in it.
func isData(url string) bool { return strings.HasPrefix(url, "data:") && !strings.Contains(url, "://") }

func (r *request) checkModel(name string) {
	words := strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return !unicode.IsLetter(c) })
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(searchingModels, word) }) {
		r.found("model", name)
	}
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// fold returns a name in the form that is compared. One that is not printable ASCII is not plain:
// some decoders take a Kelvin sign for a K, or stop at a NUL.
func fold(name string) (folded string, plain bool) {
	plain = true
	folded = strings.Map(func(c rune) rune {
		if plain = plain && ' ' < c && c <= '~'; c == '_' || c == '-' {
			return -1
		}
		return c
	}, name)
	return strings.ToLower(folded), plain && folded != ""
}
