package model

import (
	"regexp"
	"strconv"
)

// dialect is how requests must depart from the usual form for one server.
// There is no asking for it, so the client learns it from refusals.
type dialect struct {
	historyForm
	noStreamOptions, noSummary, noGrammars bool

	// effort, if set, is sent in place of the user's, and noEffort sends none.
	effort   string
	noEffort bool
	thinking thinkingMode
	// pauseThinking, like staleReasoning, is for one request.
	pauseThinking bool
	maxOutput     int

	schemas  map[string]schemaForm // by tool
	maxTools int

	// opensThinking says that replies begin within a <think> block.
	opensThinking bool
}

// historyForm is the part of a dialect that shapes the conversation.
type historyForm struct {
	noImages, noDocuments, noCacheHints bool
	// noReasoning sends none back at all, and staleReasoning none that there is by now.
	noReasoning, staleReasoning bool
	// alwaysReasoning gives every reply a reasoning_content, blankReasoning if it had none.
	alwaysReasoning bool
	blankReasoning  string
	// signCalls marks calls that have no thought signature as needing none.
	signCalls      bool
	alternateRoles bool
	portableIDs    bool
}

// thinkingMode is how Anthropic's models are asked to think.
type thinkingMode int

const (
	thinkingUsual thinkingMode = iota
	thinkingAdaptive
	thinkingBudget
	thinkingUnsaid
)

// lasting returns what holds for later requests too.
func (d dialect) lasting() dialect {
	d.staleReasoning, d.pauseThinking = false, false
	return d
}

func (o outgoing) effort() string {
	switch {
	case o.dialect.noEffort:
		return ""
	case o.dialect.effort != "":
		return o.dialect.effort
	}
	return o.Effort
}

// demand is a refusal that servers are known to give, and what to send instead.
type demand struct {
	name string
	// words are what the refusal says: any one of them, in lower case.
	words []string
	meet  func(o *outgoing, said string)
	// notice tells the user what that costs, if anything.
	notice string
}

// demands are tried in order, until one changes the request. So the same words may
// stand in several rows, from the mildest remedy to the last.
var demands = []demand{
	{name: "fewer tools", words: []string{"'tools': array too long", "'tools': maximum number of items", "too many tools"},
		meet: func(o *outgoing, said string) { o.dialect.maxTools = numberIn(said, `maximum\D*(\d+)`, 128) }},
	{name: "a simpler schema", words: []string{"invalid schema for function", "input_schema", "function_declarations", "functiondeclaration",
		"invalid_function_parameters", "json schema conversion", "failed to parse grammar", "invalid json schema", "not a valid moonshot flavored"},
		meet: (*outgoing).simplifySchemas},
	{name: "no custom tools", words: []string{"'custom'", "custom tool", "type' of tool must be", "custom_tool_call"},
		meet: func(o *outgoing, _ string) { o.dialect.noGrammars, o.dialect.staleReasoning = true, true }},

	{name: "no reasoning with tools", words: []string{"tools with reasoning_effort"},
		meet:   func(o *outgoing, _ string) { o.dialect.effort = "none" },
		notice: "this model cannot both reason and call tools in the chat protocol, so it does not reason\nhint: set IFLOW_MODEL_PROTOCOL=responses"},
	{name: "adaptive thinking", words: []string{"thinking.type.enabled"},
		meet: func(o *outgoing, _ string) { o.dialect.thinking = max(o.dialect.thinking, thinkingAdaptive) }},
	{name: "thinking on a budget", words: []string{"adaptive"},
		meet: func(o *outgoing, _ string) { o.dialect.thinking = max(o.dialect.thinking, thinkingBudget) }},
	{name: "no thinking in a turn that began without", words: []string{"expected `thinking`", "must start with a thinking block"},
		meet: func(o *outgoing, _ string) { o.dialect.pauseThinking = true }},
	{name: "no reasoning summary", words: []string{"reasoning.summary", "reasoning summaries"},
		meet: func(o *outgoing, _ string) { o.dialect.noSummary = true }},
	{name: "no effort", words: []string{"effort"},
		meet:   func(o *outgoing, _ string) { o.dialect.noEffort = o.dialect.noEffort || o.dialect.effort == "" },
		notice: "the model server refused the reasoning effort, so the model uses its own"},
	{name: "a lower limit on output", words: []string{"maximum allowed number of output tokens", "max_tokens is too large", "range of max_tokens"},
		meet: func(o *outgoing, said string) {
			o.dialect.maxOutput = min(o.maxOutput(), numberIn(said, `(?:> |at most |\[1, )(\d+)`, 4096))
		}},
	{name: "room for the output", words: []string{"max_tokens` exceed context limit", "max_tokens exceed context limit"},
		meet: func(o *outgoing, _ string) { o.dialect.maxOutput = min(o.maxOutput(), 16_000) }},

	{name: "reasoning on every reply", words: []string{"must be passed back", "missing `reasoning_content`", "reasoning_content is missing"},
		meet: func(o *outgoing, _ string) { o.dialect.alwaysReasoning, o.dialect.noReasoning = true, false }},
	{name: "reasoning that is not empty", words: []string{"must be passed back", "missing `reasoning_content`", "reasoning_content is missing"},
		meet: func(o *outgoing, _ string) { o.dialect.blankReasoning = " " }},
	{name: "signed calls", words: []string{"thought_signature", "thought signature"},
		meet: func(o *outgoing, _ string) { o.dialect.signCalls = true }},
	{name: "no encrypted reasoning", words: []string{"encrypted content is not supported"},
		meet: func(o *outgoing, _ string) { o.dialect.noReasoning = true }},
	{name: "no stale reasoning", words: []string{"invalid `signature`", "cannot be modified", "encrypted content", "encrypted_content",
		"items are not persisted", "without its required", "corrupted thought signature", "ids must be unique"},
		meet: func(o *outgoing, _ string) { o.dialect.staleReasoning = true }},
	{name: "no past reasoning", words: []string{"reasoning_content", "reasoning_details", "'reasoning'", `"reasoning"`, ".reasoning"},
		meet: func(o *outgoing, _ string) {
			o.dialect.noReasoning, o.dialect.noSummary = !o.dialect.alwaysReasoning, true
		}},
	{name: "no word of thinking", words: []string{"thinking"},
		meet: func(o *outgoing, _ string) { o.dialect.thinking = thinkingUnsaid }},

	{name: "alternating roles", words: []string{"unexpected role", "roles must alternate", "message_order", "successive user"},
		meet: func(o *outgoing, _ string) { o.dialect.alternateRoles = true }},
	{name: "short call ids", words: []string{"tool call id", "call_id", "tool_use.id", "].id'"},
		meet: func(o *outgoing, _ string) { o.dialect.portableIDs = true }},
	{name: "no documents", words: []string{"pdf", "input_file", "file_data", "file input", "`file`", "'file'", "type: file", "`document`", "'document'"},
		meet:   func(o *outgoing, _ string) { o.dialect.noDocuments = true },
		notice: "the model server refused a PDF, so PDFs are left out from here on"},
	{name: "no images", words: []string{"image_url", "input_image", "image input", "support image", "invalid image", "process image", "multimodal", "image exceeds", "image dimensions"},
		meet:   func(o *outgoing, _ string) { o.dialect.noImages = true },
		notice: "the model server refused an image, so images are left out from here on"},
	{name: "no cache hints", words: []string{"cache_control", "prompt_cache_key"},
		meet: func(o *outgoing, _ string) { o.dialect.noCacheHints = true }},
	{name: "no stream options", words: []string{"stream_options", "include_usage",
		"unknown field", "unknown parameter", "unrecognized request", "unsupported parameter", "extra inputs"},
		meet: func(o *outgoing, _ string) { o.dialect.noStreamOptions = true }},
}

// lastResorts answer a refusal in words that no demand has, from the mildest.
var lastResorts = []demand{
	{meet: func(o *outgoing, _ string) { o.dialect.alternateRoles, o.dialect.staleReasoning = true, true }},
	{meet: func(o *outgoing, _ string) { o.dialect.noDocuments = true },
		notice: "the model server refused a request with a PDF, so PDFs are left out from here on"},
	{meet: func(o *outgoing, _ string) { o.dialect.noImages = true },
		notice: "the model server refused a request with images, so images are left out from here on"},
}

// numberIn returns the number that a pattern's group finds in text, or else usual.
func numberIn(text, pattern string, usual int) int {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		if n, err := strconv.Atoi(match[1]); err == nil {
			return n
		}
	}
	return usual
}
