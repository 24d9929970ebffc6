package images

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"

	"iflow"
	"iflow/internal/shared/hint"
)

// The default image's names. No registry holds them, so they are never pulled.
const (
	standardName = "iflow-cli-sandbox"
	geminiName   = "gemini-cli-sandbox"
)

func isStandard(name string) bool {
	name = strings.TrimSuffix(name, ":latest")
	return name == standardName || name == geminiName
}

// standard returns the default image under one of its names. An image of that
// name which iflow did not build is the user's choice, and is left as it is.
func (r *resolver) standard(ctx context.Context, name string) (Image, error) {
	recipe := digest.FromString(iflow.Dockerfile).Encoded()
	current := func(name string) (Image, error) {
		image, err := r.engine.inspect(ctx, name)
		if err == nil && image.recipe != "" && image.recipe != recipe {
			err = errAbsent
		}
		return image, err
	}
	if image, err := current(name); !errors.Is(err, errAbsent) {
		return image, err
	}

	var image Image
	err := r.exclusively(ctx, standardName, func(dir string) (err error) {
		if image, err = current(standardName); errors.Is(err, errAbsent) {
			image, err = r.buildStandard(ctx, dir, recipe)
		}
		return err
	})
	if err == nil && strings.HasPrefix(name, geminiName) {
		err = r.engine.tag(ctx, image.ID, geminiName)
	}
	return image, err
}

func (r *resolver) buildStandard(ctx context.Context, dir, recipe string) (Image, error) {
	fmt.Fprintf(r.Progress, "Building the default image, %s. This takes a few minutes, once.\n", standardName)
	job := build{dir: dir, name: standardName, recipe: recipe, flags: r.flags}
	job.flags.target = "" // that is a stage of the project's Dockerfile
	err := job.prepare([]byte(iflow.Dockerfile))
	if err == nil {
		err = r.engine.build(ctx, job, r.Progress)
	}
	if err != nil {
		return Image{}, hint.Errorf("the default image could not be built: %w", err).
			Try("name an image that you have with --sandbox-image, or another base with BUILD_SANDBOX_FLAGS='--build-arg BASE=IMAGE'")
	}
	return r.engine.inspect(ctx, standardName)
}
