package images

import (
	"context"
	"io"
	"time"

	"iflow/internal/shared/hint"
)

// How long an engine may take. Podman answers nothing while another process holds its storage.
const (
	answerTimeout = 2 * time.Minute
	pullTimeout   = time.Hour
	buildTimeout  = 3 * time.Hour
)

// bounded gives each call of an engine a deadline.
type bounded struct{ engine Engine }

// within says that the time has run out in its own words, since an engine's client may not.
func within(ctx context.Context, limit time.Duration, what string, work func(context.Context) error) error {
	late := hint.Errorf("the engine has not %s within %v", what, limit).Try("see whether it still works, and restart it if not")
	limited, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	err := work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return late
	}
	return err
}

func (b bounded) inspect(ctx context.Context, name string) (found Image, err error) {
	err = within(ctx, answerTimeout, "described the image "+name, func(ctx context.Context) error {
		found, err = b.engine.inspect(ctx, name)
		return err
	})
	return found, err
}

func (b bounded) pull(ctx context.Context, name string, progress io.Writer) error {
	return within(ctx, pullTimeout, "pulled "+name, func(ctx context.Context) error { return b.engine.pull(ctx, name, progress) })
}

func (b bounded) build(ctx context.Context, job build, progress io.Writer) error {
	return within(ctx, buildTimeout, "built "+job.name, func(ctx context.Context) error { return b.engine.build(ctx, job, progress) })
}

func (b bounded) tag(ctx context.Context, id, name string) error {
	return within(ctx, answerTimeout, "tagged "+name, func(ctx context.Context) error { return b.engine.tag(ctx, id, name) })
}

func (b bounded) list(ctx context.Context) (names []string, err error) {
	err = within(ctx, answerTimeout, "listed its images", func(ctx context.Context) error {
		names, err = b.engine.list(ctx)
		return err
	})
	return names, err
}

func (b bounded) untag(ctx context.Context, name string) error {
	return within(ctx, answerTimeout, "removed "+name, func(ctx context.Context) error { return b.engine.untag(ctx, name) })
}
