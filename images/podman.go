package images

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
)

// podmanLocal is what Podman puts before the name of an image that it has built.
const podmanLocal = "localhost/"

const (
	listTries = 6
	listPause = 200 * time.Millisecond
)

// Podman returns the engine behind the podman program at path, run with env.
func Podman(path string, env []string) Engine {
	return bounded{podman{program.Program{Argv: []string{path}, Env: env}}}
}

type podman struct{ program.Program }

func (p podman) inspect(ctx context.Context, name string) (Image, error) {
	out, err := p.Output(ctx, "image", "inspect", "--", name)
	if err != nil {
		// The status is 125 for any failure, so the words must tell.
		if strings.Contains(err.Error(), "image not known") {
			return Image{}, errAbsent
		}
		return Image{}, hint.Errorf("image %q: %w", name, err).Try(`see whether "podman info" works`)
	}
	var found [1]struct {
		ID, Os, Architecture string
		Labels               map[string]string
	}
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		return Image{}, fmt.Errorf("image %q: podman's answer: %w", name, err)
	}
	f := found[0]
	return Image{Name: name, ID: f.ID, OS: f.Os, Arch: f.Architecture, recipe: f.Labels[recipeLabel]}, nil
}

func (p podman) pull(ctx context.Context, name string, progress io.Writer) error {
	return p.Show(ctx, progress, "pull", "--", name)
}

func (p podman) build(ctx context.Context, job build, progress io.Writer) error {
	f := job.flags
	// Docker's format keeps SHELL and the like. Without --force-rm a failed step leaves a container.
	args := []string{"build", "--format=docker", "--force-rm", "--file=" + job.dockerfile(), "--tag=" + job.name,
		fmt.Sprint("--no-cache=", f.noCache), fmt.Sprint("--quiet=", f.quiet)}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag+"="+value)
			}
		}
	}
	add("--build-arg", f.args...)
	add("--label", f.labels...)
	add("--label", recipeLabel+"="+job.recipe)
	add("--add-host", f.hosts...)
	add("--secret", f.secrets...)
	add("--target", f.target)
	add("--network", f.network)
	add("--platform", f.platform)
	return p.Show(ctx, progress, append(args, job.context())...)
}

func (p podman) tag(ctx context.Context, id, name string) error {
	_, err := p.Output(ctx, "tag", id, name)
	return err
}

// list asks again, since Podman reads every image without a lock, and fails on one that another
// process is adding or removing.
func (p podman) list(ctx context.Context) ([]string, error) {
	out, err := backoff.Retry(ctx, func() (string, error) {
		return p.Output(ctx, "images", "--filter=label="+recipeLabel, "--format={{.Repository}}:{{.Tag}}")
	}, backoff.WithMaxTries(listTries), backoff.WithBackOff(backoff.NewConstantBackOff(listPause)))
	return strings.Fields(out), err
}

func (p podman) untag(ctx context.Context, name string) error {
	_, err := p.Output(ctx, "rmi", name)
	return err
}
