package link

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	// maxMessage bounds one message. The largest honest one is a tool result that
	// holds an image.
	maxMessage = 32 << 20
	// maxValues bounds the values in one, since "{}," decodes to far more than three bytes.
	maxValues = 200_000
)

// ErrProtocol marks a message that is oversized, malformed or out of place.
var ErrProtocol = errors.New("invalid message on the link")

func writeFrame[T any](w io.Writer, message T) error {
	frame, err := encode(message)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

// encode returns a four-byte length and that much JSON.
func encode[T any](message T) ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, 4, 512))
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(message); err != nil {
		return nil, err
	}
	frame := buf.Bytes()
	size := len(frame) - 4
	if size > maxMessage {
		return nil, oversized(int64(size))
	}
	binary.BigEndian.PutUint32(frame, uint32(size))
	return frame, nil
}

// readFrame reads one message and not a byte more, so that a stream can go on
// as a plain connection afterwards.
func readFrame[T any](r io.Reader) (message T, err error) {
	size, err := readSize(r)
	if err != nil {
		return message, err
	}
	return readBody[T](r, size)
}

func readSize(r io.Reader) (int64, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > maxMessage {
		return 0, oversized(size)
	}
	return size, nil
}

func readBody[T any](r io.Reader, size int64) (message T, err error) {
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return message, err
	}
	if separators(body) >= maxValues {
		return message, fmt.Errorf("%w: it has more than %d values", ErrProtocol, maxValues)
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return message, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return message, nil
}

// separators counts the commas outside the strings of some JSON.
func separators(body []byte) (n int) {
	for i, quoted := 0, false; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			n++
		}
	}
	return n
}

func oversized(size int64) error {
	return fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrProtocol, size, maxMessage)
}
