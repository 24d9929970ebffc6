// Package images gets a container image ready, and a guest to run in it.
//
// [Resolve] picks the image: one that the user names, the project's own, or the
// default. [GuestFor] supplies iflow itself, which is never part of an image.
//
// Other modules can use [Resolve] and [Prune], with [Docker] or [Podman] as the engine.
// [GuestFor] is for iflow alone: it copies the program that is running.
package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/gofrs/flock"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// Image is an image that an engine has.
type Image struct {
	// Name is what to call it, and ID is what to run.
	Name, ID string
	// OS and Arch are spelled as in Go.
	OS, Arch string

	recipe string // the value of recipeLabel
}

// Engine keeps images. [Docker] and [Podman] are the two kinds.
type Engine interface {
	// inspect returns errAbsent for an image that the engine does not have.
	inspect(ctx context.Context, name string) (Image, error)
	pull(ctx context.Context, name string, progress io.Writer) error
	build(ctx context.Context, job build, progress io.Writer) error
	tag(ctx context.Context, id, name string) error
	// list returns the names of the images that have recipeLabel.
	list(ctx context.Context) ([]string, error)
	untag(ctx context.Context, name string) error
}

var errAbsent = errors.New("no such image")

// recipeLabel marks an image as ours, and holds the digest of what it was built from.
const recipeLabel = "iflow.recipe"

// Request says which image is wanted.
type Request struct {
	// Name is an image that the user has named.
	Name string
	// Dockerfile is the project's, if it has one that may be used.
	Dockerfile string
	// Build is consent to build it. Without that, an earlier build is used.
	Build bool
	// Refusal, if set, is the error for an image that would have to be pulled or built.
	Refusal error
	// Flags is BUILD_SANDBOX_FLAGS, and Env holds the variables that it may use.
	Flags string
	Env   []string

	// Project is the build context, less the absolute paths in Secrets.
	Project string
	Secrets []string
	// Work is a private folder for locks and build contexts.
	Work string

	// Progress shows pulls and builds.
	Progress io.Writer
	Warn     func(string)
}

// Wanted describes the image, without asking an engine.
func (r Request) Wanted() string {
	if r.Dockerfile != "" && (r.Build || r.Name == "") {
		return "the one built from " + r.Dockerfile
	}
	return cmp.Or(r.Name, standardName)
}

// Resolve returns the requested image, pulling or building it if need be.
func Resolve(ctx context.Context, engine Engine, request Request) (Image, error) {
	flags, err := parseFlags(request.Flags, request.Env)
	if err != nil {
		return Image{}, err
	}
	r := &resolver{request, engine, flags}
	image, err := r.choose(ctx)
	if err == nil && image.OS != "linux" {
		err = hint.Errorf("image %q is for %s", image.Name, image.OS).Try("name a Linux image, and switch the engine to Linux containers")
	}
	return image, err
}

type resolver struct {
	Request
	engine Engine
	flags  flags
}

func (r *resolver) choose(ctx context.Context) (Image, error) {
	switch {
	case r.Dockerfile != "" && r.Build:
		if r.Name != "" {
			r.Warn(fmt.Sprintf("the image %q is not used, since BUILD_SANDBOX builds %s", r.Name, r.Dockerfile))
		}
		return r.buildProject(ctx)
	case r.Name != "":
		if r.Dockerfile != "" && paths.Within(r.Dockerfile, r.Project) {
			r.Warn(fmt.Sprintf("%s is not used, since the image %q is named", r.Dockerfile, r.Name))
		}
		return r.obtain(ctx, r.Name, false)
	case r.Dockerfile != "":
		if image, err := r.builtProject(ctx); !errors.Is(err, errAbsent) {
			return image, err
		}
		r.Warn(r.Dockerfile + " has not been built, so the default image is used\nhint: run iflow sandbox build")
	}
	return r.standard(ctx, standardName)
}

// obtain returns an image by name. It pulls one that is absent, or to refresh it.
func (r *resolver) obtain(ctx context.Context, name string, refresh bool) (Image, error) {
	if isStandard(name) {
		return r.standard(ctx, name)
	}
	if _, err := reference.ParseAnyReference(name); err != nil {
		return Image{}, hint.Errorf("image %q: %w", name, err).Try("write NAME[:TAG] or NAME@sha256:DIGEST")
	}
	if image, err := r.engine.inspect(ctx, name); !refresh && !errors.Is(err, errAbsent) {
		return image, err
	}
	if r.Refusal != nil {
		return Image{}, fmt.Errorf("image %q: %w", name, r.Refusal)
	}
	fmt.Fprintf(r.Progress, "Pulling %s\n", name)
	if err := r.engine.pull(ctx, name, r.Progress); err != nil {
		return Image{}, hint.Errorf("image %q could not be pulled: %w", name, err).
			Try("check the name and your registry login, or name a local image with --sandbox-image")
	}
	return r.engine.inspect(ctx, name)
}

// exclusively runs work while no other run of this user builds the same thing.
func (r *resolver) exclusively(ctx context.Context, name string, work func(dir string) error) error {
	if r.Refusal != nil {
		return fmt.Errorf("image %q: %w", name, r.Refusal)
	}
	dir := filepath.Join(r.Work, name)
	if err := os.MkdirAll(r.Work, 0o700); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	if free, _ := lock.TryLock(); !free {
		fmt.Fprintln(r.Progress, "Waiting for another run to finish building the image")
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return err
		}
	}
	defer lock.Close()
	defer os.RemoveAll(dir)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	return work(dir)
}

// Prune removes the project images that later builds have replaced, or with all
// set, every image that iflow has built. It returns their names.
func Prune(ctx context.Context, engine Engine, all bool) (removed []string, err error) {
	names, err := engine.list(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	var doomed []string
	for _, name := range slices.Compact(names) {
		// Images built from ours inherit the label, so the name decides.
		repository, _, _ := strings.Cut(strings.TrimPrefix(name, podmanLocal), ":")
		if project := strings.HasPrefix(repository, projectPrefix); all && (project || isStandard(repository)) {
			doomed = append(doomed, name)
		} else if project {
			if old, failure := replaced(ctx, engine, name, repository); old {
				doomed = append(doomed, name)
			} else {
				err = errors.Join(err, failure)
			}
		}
	}
	for _, name := range doomed {
		if failure := engine.untag(ctx, name); failure != nil {
			err = errors.Join(err, failure)
		} else {
			removed = append(removed, name)
		}
	}
	return removed, err
}

// replaced reports whether an image is there, and is not the latest of its repository.
func replaced(ctx context.Context, engine Engine, name, repository string) (bool, error) {
	image, err := engine.inspect(ctx, name)
	if errors.Is(err, errAbsent) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	latest, err := engine.inspect(ctx, repository)
	if err != nil && !errors.Is(err, errAbsent) {
		return false, err
	}
	return image.ID != latest.ID, nil
}
