package images

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

// stuck is an engine that knows one image, and never answers about another.
type stuck struct{ Engine }

func (stuck) inspect(ctx context.Context, name string) (Image, error) {
	if name == "known" {
		return Image{Name: name}, nil
	}
	<-ctx.Done()
	return Image{}, ctx.Err()
}

func TestAnEngineThatNeverAnswersIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := bounded{stuck{}}
		if found, err := engine.inspect(t.Context(), "known"); err != nil || found.Name != "known" {
			t.Errorf("got %v, %v", found, err)
		}
		if _, err := engine.inspect(t.Context(), "other"); err == nil || !strings.Contains(err.Error(), "has not described the image other within 2m") {
			t.Errorf("got %v", err)
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := engine.inspect(cancelled, "other"); !errors.Is(err, context.Canceled) {
			t.Errorf("after Ctrl-C got %v", err)
		}
	})
}
