package runner

import (
	"context"
	"os"
	"runtime"
	"strings"

	"iflow/images"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

// openPodman asks Podman nothing where it can tell by itself, since each call
// takes a good part of the time that a whole run does.
func openPodman(ctx context.Context, o *Options) (driver, error) {
	cli, err := o.find("podman", "install Podman, or name another provider with -s")
	if err != nil {
		return nil, err
	}
	e := &engine{cli: cli, images: images.Podman(cli.Argv[0], cli.Env), dialect: []string{"--read-only-tmpfs=false", "--http-proxy=false"}}
	if shared := sharedMemory(o); shared != "" {
		e.dialect = append(e.dialect, shared)
	}
	rootless := os.Getuid() != 0

	address := os.Getenv("CONTAINER_HOST")
	if address != "" {
		// A Podman machine is reached by SSH on the loopback.
		if err := checkLocal(strings.Replace(address, "ssh://", "tcp://", 1)); err != nil {
			return nil, err
		}
	}
	if e.sharesKernel = address == "" && runtime.GOOS == "linux"; !e.sharesKernel {
		answer, err := cli.Within(ctx, answerLimit, "info", "--format={{.Host.Security.Rootless}}")
		if err != nil {
			return nil, hint.Errorf("the service is not running: %w", err).Try(`run "podman machine start"`)
		}
		rootless = answer == "true"
	}
	if e.limitsPids = !rootless; rootless {
		e.ids = userIsAnyone
	}
	return e, nil
}

// sharedMemory returns the flag for a /dev/shm that can be written, which from Podman 4.7
// on its own cannot be under --read-only-tmpfs=false. It is empty if the user has named another.
func sharedMemory(o *Options) string {
	size := "64m"                           // Podman's default
	given, _ := words.Split(o.Flags, o.Env) // a plan says what is wrong with them
	for _, f := range splitFlags(given) {
		switch {
		case f.name == "--ipc" && f.value != "private", strings.Contains(f.value, "/dev/shm"):
			return ""
		case f.name == "--shm-size":
			size = strings.TrimSuffix(strings.ToLower(f.value), "b")
		}
	}
	return "--tmpfs=/dev/shm:rw,nosuid,nodev,mode=1777,size=" + size
}
