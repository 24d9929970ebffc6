package survey

import (
	"bytes"
	"regexp"
)

var ownVariable = regexp.MustCompile(`(?i)IFLOW_|GEMINI_(SANDBOX|MODEL)|OPENAI_BASE_URL`)

// SetsOwnVariable reports whether iflow would take anything from a project's plain .env.
func SetsOwnVariable(env []byte) bool {
	return ownVariable.Match(bytes.ReplaceAll(env, []byte{0}, nil)) // UTF-16 is read too
}
