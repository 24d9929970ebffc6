// Package text turns the bytes of a file into text for the model, and the
// model's changes back into bytes, without disturbing what it did not change.
//
// The model sees and writes UTF-8 with plain newlines. The file keeps its
// encoding, its byte order mark and the end of each line.
package text

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8, going by its byte order mark if it has one.
// It reports false for binary data. Bytes that are not valid stay as they are.
func Decode(data []byte) ([]byte, bool) {
	var err error
	if mayHaveMark(data) {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err == nil && bytes.IndexByte(data, 0) < 0
}

// Binary reports whether the start of a file already shows that it is not text.
func Binary(start []byte) bool { return !mayHaveMark(start) && bytes.IndexByte(start, 0) >= 0 }

// mayHaveMark spares most files a copy: no byte order mark begins below 0xEF.
func mayHaveMark(data []byte) bool { return len(data) > 0 && data[0] >= 0xEF }

// File is the contents of a text file that can be edited.
type File struct {
	content  string // decoded, but with the file's own line ends
	encoding encoding.Encoding
}

// Parse accepts data that can be written back byte for byte. No data at all is
// an empty UTF-8 file.
func Parse(data []byte) (File, error) {
	if decoded, ok := Decode(data); ok {
		for _, enc := range []encoding.Encoding{
			unicode.UTF8,
			unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
			unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		} {
			f := File{content: string(decoded), encoding: enc}
			if encoded, err := f.Bytes(); err == nil && bytes.Equal(encoded, data) {
				return f, nil
			}
		}
	}
	return File{}, errors.New("not UTF-8 or UTF-16 text, so editing could corrupt it; change it with run_shell_command and a program that knows its encoding")
}

// Bytes returns the file in its own encoding.
func (f File) Bytes() ([]byte, error) {
	return f.encoding.NewEncoder().Bytes([]byte(f.content))
}
