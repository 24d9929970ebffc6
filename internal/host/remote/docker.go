package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/client"
	"github.com/opencontainers/go-digest"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/outflow"
)

// DockerHost returns the address that Docker's CLI would use. The API client knows
// nothing of contexts, which Docker Desktop, Colima and rootless Docker rely on.
func DockerHost() (string, error) {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return host, nil
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.LoadDefaultConfigFile(io.Discard).CurrentContext, "default")
	if name == "default" {
		return client.DefaultDockerHost, nil
	}
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	text, err := os.ReadFile(filepath.Join(config.ContextStoreDir(), "meta", digest.FromString(name).Encoded(), "meta.json"))
	if err == nil {
		err = json.Unmarshal(text, &meta)
	}
	if err != nil {
		return "", hint.Errorf("the current context, %q: %w", name, err).Try(`choose one with "docker context use"`)
	}
	return meta.Endpoints.Docker.Host, nil
}

// Elsewhere reports whether an engine's address leads to another machine.
func Elsewhere(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme == "" || parsed.Scheme == "unix" || parsed.Scheme == "npipe" {
		return false
	}
	return parsed.Scheme != "tcp" || parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback()
}

// DockerDialer reaches the daemon through the CLI, which knows about ssh and a context's certificates.
// Complaint gets what that says when it fails.
func DockerDialer(cli program.Program, complaint io.Writer) func(ctx context.Context, _, _ string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		argv := cli.With("system", "dial-stdio")
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = cli.Env, far, complaint
		var wait func() error
		stdin, err := cmd.StdinPipe()
		if err == nil {
			wait, err = outflow.Start(cmd)
		}
		if err != nil {
			return nil, fmt.Errorf("docker system dial-stdio: %w", err)
		}
		go func() {
			_, _ = io.Copy(stdin, far) // until either end has closed
			stdin.Close()
			time.AfterFunc(time.Second, func() { _ = cmd.Process.Kill() }) // if the network is down, it would wait
		}()
		go func() {
			_ = wait() // the client meets the end
			far.Close()
		}()
		return near, nil
	}
}
