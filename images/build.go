package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"

	"iflow"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

const lockPoll = 100 * time.Millisecond

// build is one job for an engine.
type build struct {
	// dir holds the Dockerfile and, beside it, the context.
	dir          string
	name, recipe string
	flags        flags
}

func (b build) dockerfile() string { return filepath.Join(b.dir, "Dockerfile") }
func (b build) context() string    { return filepath.Join(b.dir, "context") }

// prepare writes the Dockerfile and makes an empty context.
func (b build) prepare(dockerfile []byte) error {
	return errors.Join(os.WriteFile(b.dockerfile(), dockerfile, 0o600), os.Mkdir(b.context(), 0o755))
}

// flags is BUILD_SANDBOX_FLAGS: those that mean the same to both engines.
type flags struct {
	// args and labels are NAME=value.
	args, labels, hosts, secrets        []string
	target, network, platform, progress string
	noCache, pull, quiet                bool
}

func parseFlags(line string, env []string) (f flags, err error) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.StringArrayVar(&f.args, "build-arg", nil, "")
	set.StringArrayVar(&f.labels, "label", nil, "")
	set.StringArrayVar(&f.hosts, "add-host", nil, "")
	set.StringArrayVar(&f.secrets, "secret", nil, "")
	set.StringVar(&f.target, "target", "", "")
	set.StringVar(&f.network, "network", "", "")
	set.StringVar(&f.platform, "platform", "", "")
	set.StringVar(&f.progress, "progress", "auto", "")
	set.BoolVar(&f.noCache, "no-cache", false, "")
	set.BoolVar(&f.pull, "pull", false, "")
	set.BoolVarP(&f.quiet, "quiet", "q", false, "")

	list, err := words.Split(line, env)
	if err == nil {
		err = set.Parse(list)
	}
	if err == nil && set.NArg() > 0 {
		err = fmt.Errorf("%q belongs to no flag", set.Arg(0))
	}
	if err != nil {
		var known []string
		set.VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		return f, hint.Errorf("BUILD_SANDBOX_FLAGS %q: %w", line, err).Try("the flags are %s", strings.Join(known, ", "))
	}
	for i, arg := range f.args {
		if !strings.Contains(arg, "=") {
			f.args[i] += "=" + expand.ListEnviron(env...).Get(arg).String()
		}
	}
	return f, nil
}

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
