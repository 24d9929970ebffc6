package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"github.com/opencontainers/go-digest"

	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/untrusted"
)

const (
	projectPrefix = "iflow-sandbox-"
	// maxDockerfile bounds a Dockerfile or a .dockerignore.
	maxDockerfile = 1 << 20
)

// repository is the name of the project's images. The tag "latest" marks the last
// that was asked for.
func (r *resolver) repository() string { return projectPrefix + state.Hash(r.Project)[:12] }

// project is a project's Dockerfile with all that its image depends on.
type project struct {
	dockerfile []byte
	context    buildContext
	digest     string
}

// readProject gathers and digests them. It gets each base image from base.
func (r *resolver) readProject(ctx context.Context, base func(name string) (Image, error)) (p project, err error) {
	// The file may be a symlink to another in the project, but may not lead outside.
	top := filepath.Dir(filepath.Dir(r.Dockerfile))
	name, _ := filepath.Rel(top, r.Dockerfile)
	if p.dockerfile, err = untrusted.ReadFile(top, name, maxDockerfile); err != nil {
		return p, err
	}
	inputs, err := parseInputs(p.dockerfile, r.flags.args)
	if err != nil {
		return p, fmt.Errorf("%s: %w", r.Dockerfile, err)
	}

	digester := digest.Canonical.Digester()
	hash := digester.Hash()
	fmt.Fprintf(hash, "%q %q %q %q %q\n", p.dockerfile, r.flags.args, r.flags.labels, r.flags.target, r.flags.platform)
	for _, name := range inputs.images {
		image, err := base(name)
		if err != nil {
			return p, err
		}
		fmt.Fprintln(hash, image.ID)
	}
	if p.context, err = r.openContext(ctx, inputs.sources); err != nil {
		return p, err
	}
	if err := p.context.digest(hash); err != nil {
		return p, err
	}
	p.digest = digester.Digest().Encoded()
	return p, nil
}

func (r *resolver) nameOf(p project) string { return r.repository() + ":" + p.digest[:16] }

// buildProject returns the project's image, and builds it unless it is unchanged.
func (r *resolver) buildProject(ctx context.Context) (image Image, err error) {
	p, err := r.readProject(ctx, func(name string) (Image, error) { return r.obtain(ctx, name, r.flags.pull) })
	if err != nil {
		return image, err
	}
	name := r.nameOf(p)
	err = r.exclusively(ctx, r.repository(), func(dir string) (err error) {
		if image, err = r.engine.inspect(ctx, name); !r.flags.noCache && !errors.Is(err, errAbsent) {
			return err
		}
		fmt.Fprintf(r.Progress, "Building %s\n", r.Dockerfile)
		job := build{dir: dir, name: name, recipe: p.digest, flags: r.flags}
		if err := errors.Join(job.prepare(p.dockerfile), p.context.copyTo(job.context())); err != nil {
			return err
		}
		if err := r.engine.build(ctx, job, r.Progress); err != nil {
			return hint.Errorf("%s could not be built: %w", r.Dockerfile, err).Try("correct it; the context is the project, less .dockerignore and secrets")
		}
		image, err = r.engine.inspect(ctx, name)
		return err
	})
	if err != nil {
		return image, err
	}
	return image, r.engine.tag(ctx, image.ID, r.repository())
}

// builtProject returns an earlier build of the project's image, or errAbsent.
// It pulls and builds nothing.
func (r *resolver) builtProject(ctx context.Context) (Image, error) {
	latest, err := r.engine.inspect(ctx, r.repository())
	if err != nil {
		return latest, err
	}
	if p, err := r.readProject(ctx, func(name string) (Image, error) { return r.engine.inspect(ctx, name) }); err == nil {
		if p.digest == latest.recipe {
			return latest, nil
		}
		if image, err := r.engine.inspect(ctx, r.nameOf(p)); err == nil {
			return image, nil
		}
	}
	r.Warn(fmt.Sprintf("the image is stale: %s, a file that it copies, its base or BUILD_SANDBOX_FLAGS has changed since it was built\n"+
		"hint: run iflow sandbox build", r.Dockerfile))
	return latest, nil
}

// inputs is what a Dockerfile takes from outside itself.
type inputs struct {
	images []string
	// sources are paths and patterns in the context.
	sources []string
}

// parseInputs reads a Dockerfile, given the build's arguments as NAME=value.
func parseInputs(dockerfile []byte, buildArgs []string) (in inputs, err error) {
	parsed, err := parser.Parse(bytes.NewReader(dockerfile))
	if err != nil {
		return in, err
	}
	stages, globals, err := instructions.Parse(parsed.AST, nil)
	if err != nil {
		return in, err
	}
	if len(stages) == 0 {
		return in, errors.New("it has no FROM line")
	}

	lexer := shell.NewLex(parsed.EscapeToken)
	defaults := []string{"TARGETOS=linux", "TARGETARCH=" + runtime.GOARCH}
	expand := func(word string) (string, error) {
		expanded, _, err := lexer.ProcessWord(word, shell.EnvsFromSlice(slices.Concat(defaults, buildArgs)))
		return expanded, err
	}
	for _, global := range globals {
		for _, arg := range global.Args {
			if arg.Value != nil {
				value, _ := expand(*arg.Value) // the build will say what is wrong
				defaults = append(defaults, arg.Key+"="+value)
			}
		}
	}

	for i, stage := range stages {
		base, err := expand(stage.BaseName)
		if err != nil {
			return in, err
		}
		in.addImage(base, stages[:i])
		for _, command := range stage.Commands {
			in.addCommand(command, stages)
		}
	}
	return in, nil
}

func (in *inputs) addImage(name string, stages []instructions.Stage) {
	_, isStage := instructions.HasStage(stages, name)
	_, notIndex := strconv.Atoi(name)
	if !isStage && notIndex != nil && name != "scratch" && !strings.Contains(name, "$") && !slices.Contains(in.images, name) {
		in.images = append(in.images, name)
	}
}

func (in *inputs) addCommand(command instructions.Command, stages []instructions.Stage) {
	add := func(from string, sources ...string) {
		if from != "" {
			in.addImage(from, stages)
			return
		}
		for _, source := range sources {
			if strings.ContainsAny(source, `$"'\`) {
				source = "." // only the build knows what it stands for
			}
			in.sources = append(in.sources, source)
		}
	}
	switch c := command.(type) {
	case *instructions.CopyCommand:
		add(c.From, c.SourcePaths...)
	case *instructions.AddCommand:
		add("", c.SourcePaths...)
	case *instructions.RunCommand:
		_ = c.Expand(func(word string) (string, error) { return word, nil }) // this is what parses the mounts
		for _, mount := range instructions.GetMounts(c) {
			if mount.Type == instructions.MountTypeBind {
				add(mount.From, mount.Source)
			}
		}
	}
}
