package hint

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestAHintSurvivesWrapping(t *testing.T) {
	err := Or(fmt.Errorf("mount: %w", Errorf("%q: %w", "a", fs.ErrNotExist).Try("make %s", "it")), "give up")
	cause, next := Split(err)
	if !errors.Is(err, fs.ErrNotExist) || cause != `mount: "a": file does not exist` || next != "make it" || err.Error() != cause+"\nhint: make it" {
		t.Errorf("got %q, in parts %q and %q", err, cause, next)
	}
	if got := Inline(Or(errors.New("bare"), "give up")); got != "bare; give up" {
		t.Errorf("got %q", got)
	}
}
