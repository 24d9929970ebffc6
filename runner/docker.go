package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"iflow/images"
	"iflow/internal/host/program"
	"iflow/internal/host/remote"
	"iflow/internal/shared/hint"
)

// answerTimeout is how long an engine may take to show that it is there.
const answerTimeout = 15 * time.Second

func openDocker(ctx context.Context, o *Options) (driver, error) {
	e, _, err := connectDocker(ctx, o)
	return e, err
}

// openRunsc opens gVisor, which is a runtime of Docker's.
func openRunsc(ctx context.Context, o *Options) (driver, error) {
	e, info, err := connectDocker(ctx, o)
	if err != nil {
		return nil, err
	}
	if _, has := info.Runtimes["runsc"]; !has {
		return nil, hint.Errorf("%w: Docker has no runtime named runsc", errNotInstalled).Try(`install gVisor, run "runsc install" and restart Docker`)
	}
	e.dialect = append(e.dialect, "--runtime=runsc")
	return e, nil
}

func connectDocker(ctx context.Context, o *Options) (e *engine, info system.Info, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	cli, err := o.find("docker", "install Docker, or name another provider with -s")
	if err != nil {
		return nil, info, err
	}
	host, err := remote.DockerHost()
	if remote.Is(o.Provider) && o.Provider == remote.Docker {
		return connectFarDocker(ctx, cli, host)
	}
	if err == nil {
		err = checkLocal(host)
	}
	if err != nil {
		return nil, info, err
	}
	api, err := client.NewClientWithOpts(client.FromEnv, client.WithHost(host), client.WithAPIVersionNegotiation())
	if err == nil {
		info, err = api.Info(ctx)
	}
	if err != nil {
		return nil, info, explainDocker(host, err)
	}
	cli.Argv = append(cli.Argv, "--host="+host)
	return dockerEngine(cli, images.Docker(api), info), info, nil
}

func dockerEngine(cli program.Program, store images.Engine, info system.Info) *engine {
	e := &engine{cli: cli, images: store, limitsPids: info.PidsLimit}
	e.sharesKernel = runtime.GOOS == "linux" && !strings.Contains(info.OperatingSystem, "Docker Desktop")
	e.snap = strings.HasPrefix(info.DockerRootDir, "/var/snap/")
	switch {
	case slices.Contains(info.SecurityOptions, "name=rootless"),
		runtime.GOOS == "linux" && strings.Contains(info.OperatingSystem, "Docker Desktop") && !strings.Contains(info.KernelVersion, "microsoft"):
		e.ids = userIsRoot
	case slices.Contains(info.SecurityOptions, "name=userns"):
		e.dialect = append(e.dialect, "--userns=host") // or the user's files would belong to nobody
	}
	// The CLI would pass on the proxies in its configuration, passwords and all.
	if len(config.LoadDefaultConfigFile(io.Discard).Proxies) > 0 {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY"} {
			e.dialect = append(e.dialect, "--env="+name+"=", "--env="+strings.ToLower(name)+"=")
		}
	}
	return e
}

// connectFarDocker leaves the address to the CLI, which also has a context's certificates.
func connectFarDocker(ctx context.Context, cli program.Program, host string) (*engine, system.Info, error) {
	var complaint program.Tail
	api, err := client.NewClientWithOpts(client.WithHost("tcp://docker.invalid"), client.WithDialContext(remote.DockerDialer(cli, &complaint)), client.WithAPIVersionNegotiation(),
		func(c *client.Client) error { // the host's proxies are not for that name
			c.HTTPClient().Transport.(*http.Transport).Proxy = nil
			return nil
		})
	var info system.Info
	if err == nil {
		info, err = api.Info(ctx)
	}
	if err != nil {
		return nil, info, hint.Errorf("the daemon at %s: %s", host, cmp.Or(complaint.Lines(3), err.Error())).Try(`see whether "docker info" works, and asks for no password`)
	}
	e := dockerEngine(cli, images.Docker(api), info)
	e.far, e.ids, e.sharesKernel = host, sameIDs, false
	return e, info, nil
}

// checkLocal refuses an engine on another machine.
func checkLocal(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme == "" {
		return hint.Errorf("the engine's address %q is not a URL", address).Try("write it as in unix:///var/run/docker.sock")
	}
	if remote.Elsewhere(address) {
		return hint.Errorf("the engine at %s is on another machine, where the workspace cannot be mounted", parsed.Redacted()).
			Try("use a local engine; or if it is Docker, and the project may be sent there, pass -s docker")
	}
	return nil
}

func explainDocker(host string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return hint.Errorf("you may not use the socket %s: %w", host, err).Try("join the group that owns it, or use rootless Docker or Podman")
	case errors.Is(err, context.DeadlineExceeded):
		return hint.Errorf("the daemon at %s did not answer within %v", host, answerLimit).Try("restart it")
	case client.IsErrConnectionFailed(err):
		return hint.Errorf("the daemon is not running: %w", err).Try("start Docker, or set DOCKER_HOST to its socket")
	}
	return hint.Errorf("the daemon at %s: %w", host, err).Try(`see whether "docker info" works`)
}
