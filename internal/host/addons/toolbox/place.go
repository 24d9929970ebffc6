package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"iflow/internal/host/addons/mcp"
	"iflow/internal/host/config"
	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/outflow"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
	"iflow/mounts"
)

// Place is where a server runs.
type Place string

// The places. No setting can put a server on the host; only [Move] does.
const (
	InSandbox Place = "sandbox"
	OnHost    Place = "host"
	Remote    Place = "remote"
)

const consentVersion = 1

// consentFile is named after all that decides what a server runs, so that consent
// lapses when any of it changes.
func consentFile(cfg *config.Config, name string, def config.MCPServer) string {
	path, dir := locate(cfg, def)
	digest := state.Hash(fmt.Sprintf("%q %q %q %q %q", name, path, def.Args, dir, def.Env))
	return filepath.Join(string(cfg.State), "mcp", "host", digest+".json")
}

func placeOf(cfg *config.Config, name string) Place {
	def := cfg.Addons.MCPServers[name]
	if cmp.Or(def.HTTPURL, def.URL) != "" {
		return Remote
	}
	if _, err := state.Load[string](consentFile(cfg, name, def), consentVersion); err == nil {
		return OnHost
	}
	return InSandbox
}

// Move records the user's consent to run a local server, as it is now defined, on
// the host, or withdraws it. It holds from the next start.
func Move(cfg *config.Config, name string, to Place) error {
	def, err := cfg.Server(name)
	switch {
	case err != nil:
		return err
	case placeOf(cfg, name) == Remote:
		return fmt.Errorf("MCP server %s: it has a url, so it does not run on this machine", name)
	case to == InSandbox:
		return os.RemoveAll(consentFile(cfg, name, def))
	case to != OnHost:
		return hint.Errorf("%q is not a place", to).Try("write %s or %s", OnHost, InSandbox)
	}
	if _, err := hostProgram(cfg, def, nil); err != nil {
		return fmt.Errorf("MCP server %s: %w", name, err)
	}
	return state.Save(consentFile(cfg, name, def), consentVersion, name)
}

// locate returns a server's program on the host, as a path or a name to look up, and
// its cwd if it has one.
func locate(cfg *config.Config, def config.MCPServer) (path, dir string) {
	if def.Dir != "" {
		dir = paths.From(cfg.Dir, def.Dir)
	}
	if path = def.Command; filepath.Base(path) != path {
		path = paths.From(cmp.Or(dir, cfg.Dir), path)
	}
	return path, dir
}

// hostProgram starts in the home folder, since tools such as npx and python load
// code from the one that they start in. It refuses what the agent can rewrite.
func hostProgram(cfg *config.Config, def config.MCPServer, env []string) (mcp.Program, error) {
	path, dir := locate(cfg, def)
	dir = cmp.Or(dir, cfg.Home)
	path, err := exec.LookPath(path)
	if err != nil {
		return nil, err
	}

	loaded := []string{path, dir}
	for _, arg := range def.Args {
		_, value, _ := strings.Cut(arg, "=")
		for _, name := range []string{arg, value} {
			if info, err := os.Stat(paths.From(dir, name)); err == nil && !info.IsDir() {
				loaded = append(loaded, paths.From(dir, name))
			}
		}
	}
	writable := slices.Concat(cfg.Reach(), []string{cmp.Or(cfg.Root.Dir, cfg.Dir), cfg.State.Sandboxes()}, mounts.WritableShares(cfg.SharedMounts(), cfg.Home))
	for _, name := range loaded {
		if slices.ContainsFunc(writable, func(w string) bool { return paths.Within(name, w) || paths.Within(paths.Real(name), paths.Real(w)) }) {
			return nil, hint.Errorf("the agent can change %s, so the host will not run it", name).
				Try("install the server outside the workspace, or leave it in the sandbox")
		}
	}

	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		cmd := exec.CommandContext(ctx, path, def.Args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
		cmd.Env = untrusted.TrimPath(slices.Concat(cfg.HostEnv(), []string{"PWD=" + dir}, env), writable)
		// Unlike a kill, this reaches the container of a "docker run".
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Second
		in, err := cmd.StdinPipe()
		if err != nil {
			return 0, err
		}
		go func() {
			defer in.Close()
			_, _ = io.Copy(in, stdin)
		}()
		if err := outflow.Run(cmd); cmd.ProcessState == nil {
			return 0, err
		}
		return cmd.ProcessState.ExitCode(), nil
	}, nil
}
