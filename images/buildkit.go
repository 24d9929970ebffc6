package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/client/buildkit"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/tonistiigi/fsutil"
	"golang.org/x/sync/errgroup"
)

// build uses the BuildKit inside the daemon, so it needs no buildx plug-in.
func (d docker) build(ctx context.Context, job build, progress io.Writer) error {
	options, err := solveOptions(job, progress)
	if err != nil {
		return err
	}
	mode := progressui.DisplayMode(job.flags.progress)
	if job.flags.quiet {
		mode = progressui.QuietMode
	}
	display, err := progressui.NewDisplay(progress, mode)
	if err != nil {
		return err
	}
	builder, err := client.New(ctx, "", buildkit.ClientOpts(d.api)...)
	if err != nil {
		return err
	}
	defer builder.Close()

	updates := make(chan *client.SolveStatus)
	var showing errgroup.Group
	showing.Go(func() error {
		_, err := display.UpdateFrom(context.WithoutCancel(ctx), updates) // until Solve closes them
		return err
	})
	_, err = builder.Solve(ctx, nil, options, updates)
	return errors.Join(err, showing.Wait())
}

func solveOptions(job build, warnings io.Writer) (client.SolveOpt, error) {
	dockerfile, dockerfileErr := fsutil.NewFS(job.dir)
	files, filesErr := fsutil.NewFS(job.context())
	secrets, secretsErr := secretProvider(job.flags.secrets)
	logins := authprovider.LoadAuthConfig(config.LoadDefaultConfigFile(warnings))
	options := client.SolveOpt{
		Frontend:      "dockerfile.v0",
		FrontendAttrs: frontendAttributes(job),
		LocalMounts:   map[string]fsutil.FS{"dockerfile": dockerfile, "context": files},
		Exports:       []client.ExportEntry{{Type: "moby", Attrs: map[string]string{"name": job.name}}},
		Session: []session.Attachable{secrets,
			authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{AuthConfigProvider: logins})},
	}
	if job.flags.network == "host" {
		options.AllowedEntitlements = []string{"network.host"}
	}
	return options, errors.Join(dockerfileErr, filesErr, secretsErr)
}

// frontendAttributes spells the flags as the Dockerfile front end reads them.
func frontendAttributes(job build) map[string]string {
	f := job.flags
	attributes := map[string]string{"image-resolve-mode": "local"}
	set := func(name, value string) {
		if value != "" {
			attributes[name] = value
		}
	}
	// Podman passes these on by itself. Neither engine keeps them in the image.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		set("build-arg:"+name, os.Getenv(name))
	}
	for prefix, pairs := range map[string][]string{"build-arg:": f.args, "label:": f.labels} {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			attributes[prefix+name] = value
		}
	}
	hosts := make([]string, len(f.hosts))
	for i, host := range f.hosts {
		if hosts[i] = host; !strings.Contains(host, "=") {
			hosts[i] = strings.Replace(host, ":", "=", 1)
		}
	}
	set("add-hosts", strings.Join(hosts, ","))
	set("label:"+recipeLabel, job.recipe)
	set("target", f.target)
	set("platform", f.platform)
	if f.network != "default" {
		set("force-network-mode", f.network)
	}
	if f.noCache {
		attributes["no-cache"] = ""
	}
	return attributes
}

func secretProvider(specs []string) (session.Attachable, error) {
	sources := make([]secretsprovider.Source, len(specs))
	for i, spec := range specs {
		for field := range strings.SplitSeq(spec, ",") {
			switch name, value, _ := strings.Cut(field, "="); name {
			case "id":
				sources[i].ID = value
			case "src", "source":
				sources[i].FilePath = value
			case "env":
				sources[i].Env = value
			default:
				return nil, fmt.Errorf("--secret %q: write id=NAME,src=FILE or id=NAME,env=VARIABLE", spec)
			}
		}
	}
	store, err := secretsprovider.NewStore(sources)
	return secretsprovider.NewSecretProvider(store), err
}
