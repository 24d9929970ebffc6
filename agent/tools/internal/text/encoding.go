// Package text turns the bytes of a file into text for the model, and the
// model's changes back into bytes, without disturbing what it did not change.
//
// The model sees and writes UTF-8 with plain newlines. The file keeps its
// encoding, its byte order mark and the end of each line.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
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

// Encoding is the name that the model gives a file's, as the web knows it. Without one, a file
// is UTF-8 or has a byte order mark: nothing is guessed.
type Encoding string

// Check says whether there is such an encoding.
func (e Encoding) Check() error {
	if _, err := htmlindex.Get(string(e)); e != "" && err != nil {
		return fmt.Errorf("encoding: %.40q is not known; give one such as gbk, big5, shift_jis, euc-kr or windows-1252", e)
	}
	return nil
}

// other returns the encoding, or nil if it is the usual one.
func (e Encoding) other() encoding.Encoding {
	if enc, err := htmlindex.Get(string(e)); err == nil && enc != unicode.UTF8 {
		return enc
	}
	return nil
}

// Decode is the function [Decode] for a file in the encoding.
func (e Encoding) Decode(data []byte) ([]byte, bool) {
	enc := e.other()
	if enc == nil {
		return Decode(data)
	}
	data, err := enc.NewDecoder().Bytes(data)
	return data, err == nil && bytes.IndexByte(data, 0) < 0
}

// Parse accepts data that can be written back byte for byte. No data at all is an empty file.
func (e Encoding) Parse(data []byte) (File, error) {
	if e.other() == nil {
		return Parse(data)
	}
	decoded, ok := e.Decode(data)
	f := File{content: string(decoded), encoding: e.other()}
	if encoded, err := f.Bytes(); !ok || err != nil || !bytes.Equal(encoded, data) {
		return File{}, fmt.Errorf("it is not text in the encoding %s, so editing could corrupt it; give another encoding", e)
	}
	return f, nil
}

// Parse is [Encoding.Parse] for the usual one.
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
	return File{}, errors.New("not UTF-8 or UTF-16 text, so editing could corrupt it; if it is text, name its encoding in the parameter encoding of replace or write_file")
}

// Bytes returns the file in its own encoding.
func (f File) Bytes() ([]byte, error) {
	data, done, err := transform.Bytes(f.encoding.NewEncoder(), []byte(f.content))
	if err != nil {
		lacking, _ := utf8.DecodeRuneInString(f.content[done:])
		return nil, fmt.Errorf("its encoding has no %q; write that in another way", lacking)
	}
	return data, nil
}
