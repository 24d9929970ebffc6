package model

import "strings"

// dialect is how requests must depart from the usual form for one server.
// There is no asking for it, so the client learns it from refusals.
type dialect struct {
	noStreamOptions bool
	noReasoning     bool
	noImages        bool
	// signCalls marks calls that have no thought signature as needing none.
	signCalls bool
}

// adapt returns the dialect that may avoid f, which is d if there is none, and
// a notice if the change costs the user something. Each change is made once.
func (d dialect) adapt(f *fault) (next dialect, notice string) {
	// llama.cpp answers 500 to what it does not support.
	if f.kind != refused && f.kind != busy && f.kind != notFound {
		return d, ""
	}
	said := strings.ToLower(f.message)
	switch {
	case mentions(said, "stream_options", "include_usage"):
		d.noStreamOptions = true
	case mentions(said, "reasoning_content", "reasoning_details"):
		d.noReasoning = true
	case mentions(said, "thought_signature", "thought signature"):
		d.signCalls = true
	case mentions(said, "image_url", "image input", "support image", "invalid image", "process image", "multimodal"):
		d.noImages = true
		notice = "the model server refused an image, so images are left out from here on"
	case f.kind == refused && mentions(said, "unknown field", "unknown parameter", "unrecognized request", "unsupported parameter", "extra inputs"):
		d.noStreamOptions = true
	}
	return d, notice
}
