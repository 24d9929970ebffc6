package images

import (
	"context"
	"errors"
	"io"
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
	return Image{}, hang(ctx)
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (stuck) pull(ctx context.Context, _ string, _ io.Writer) error { return hang(ctx) }
func (stuck) build(ctx context.Context, _ build, _ io.Writer) error { return hang(ctx) }
func (stuck) tag(ctx context.Context, _, _ string) error            { return hang(ctx) }
func (stuck) list(ctx context.Context) ([]string, error)            { return nil, hang(ctx) }
func (stuck) untag(ctx context.Context, _ string) error             { return hang(ctx) }

func TestEachCallOfAnEngineHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, engine := t.Context(), bounded{stuck{}}
		_, unlisted := engine.list(ctx)
		for want, err := range map[string]error{
			"pulled a within 1h":          engine.pull(ctx, "a", io.Discard),
			"built a within 3h":           engine.build(ctx, build{name: "a"}, io.Discard),
			"tagged a within 2m":          engine.tag(ctx, "id", "a"),
			"removed a within 2m":         engine.untag(ctx, "a"),
			"listed its images within 2m": unlisted,
		} {
			if err == nil || !strings.Contains(err.Error(), "the engine has not "+want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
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
