package memory

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"iflow/internal/shared/untrusted"
)

const heading = "## Memories"

// Append adds a fact to a context file as one line, in the file's own encoding.
func Append(path, fact string) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// What was approved is this text, and not whatever a file that it names comes to hold.
	entry := strings.ReplaceAll("- "+strings.Join(strings.Fields(fact), " ")+"\n", " @", ` \@`)
	if text := "\n" + untrusted.Text(old); !strings.HasPrefix(text[strings.LastIndex(text, "\n#")+1:], heading) {
		entry = "\n" + heading + "\n\n" + entry
	} else if !strings.HasSuffix(text, "\n") {
		entry = "\n" + entry
	}
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if bytes.HasPrefix(old, []byte(mark)) {
			entry, _ = unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(entry) // it replaces what is invalid
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(entry)
	return errors.Join(err, file.Close())
}
