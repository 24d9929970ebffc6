package untrusted

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a file as valid UTF-8 with plain newlines, going by its byte order mark.
func Text(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // the decoders replace what is invalid
	return lineEnds.Replace(string(text))
}
