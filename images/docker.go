package images

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"github.com/moby/buildkit/session/auth/authprovider"
	"golang.org/x/term"
)

// Docker returns the engine behind an API client.
func Docker(api *client.Client) Engine { return bounded{docker{api}} }

type docker struct{ api *client.Client }

func (d docker) inspect(ctx context.Context, name string) (Image, error) {
	found, err := d.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return Image{}, errAbsent
	} else if err != nil {
		return Image{}, fmt.Errorf("image %q: %w", name, err)
	}
	result := Image{Name: name, ID: found.ID, OS: found.Os, Arch: found.Architecture}
	if found.Config != nil {
		result.recipe = found.Config.Labels[recipeLabel]
	}
	return result, nil
}

func (d docker) pull(ctx context.Context, name string, progress io.Writer) error {
	auth, err := credentials(name, progress)
	if err != nil {
		return err
	}
	events, err := d.api.ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer events.Close()
	var fd uintptr
	file, isFile := progress.(*os.File)
	if isFile {
		fd = file.Fd()
	}
	// A pull that fails half-way says so only in this stream.
	return jsonmessage.DisplayJSONMessagesStream(events, progress, fd, isFile && term.IsTerminal(int(fd)), nil)
}

// credentials returns what "docker login" stored for an image's registry.
func credentials(name string, warnings io.Writer) (string, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return "", err
	}
	server := reference.Domain(named)
	if server == "docker.io" {
		server = authprovider.DockerHubConfigfileKey
	}
	stored, err := config.LoadDefaultConfigFile(warnings).GetAuthConfig(server)
	if err != nil {
		return "", fmt.Errorf("the login for %s: %w", server, err)
	}
	return registry.EncodeAuthConfig(registry.AuthConfig{Username: stored.Username, Password: stored.Password,
		IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken, ServerAddress: server})
}

func (d docker) tag(ctx context.Context, id, name string) error { return d.api.ImageTag(ctx, id, name) }

func (d docker) list(ctx context.Context) (names []string, err error) {
	found, err := d.api.ImageList(ctx, image.ListOptions{Filters: filters.NewArgs(filters.Arg("label", recipeLabel))})
	for _, summary := range found {
		names = append(names, summary.RepoTags...)
	}
	return names, err
}

func (d docker) untag(ctx context.Context, name string) error {
	_, err := d.api.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
	return err
}
