// Package remote has what it takes to start a guest on another machine: a pod in a Kubernetes
// cluster, or a container of a Docker that is elsewhere. Neither can mount anything of the
// host's, so each begins with a shell that takes the guest from the link; see [Deliver].
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"iflow/internal/guest/pod"
	"iflow/internal/shared/hint"
)

// The providers that can be on another machine.
const (
	Kubernetes = "kubernetes"
	Docker     = "docker"
)

// Is reports whether a provider that the user has named is on another machine. One
// that was not named never is, since the project would be sent there unasked.
func Is(provider string) bool {
	if provider != Docker {
		return provider == Kubernetes
	}
	host, err := DockerHost()
	return err == nil && Elsewhere(host)
}

// GuestPath is where the guest is put.
var GuestPath = path.Join(pod.Dir, "guest")

// Receiver returns the command that takes the guest from its input, and becomes it in a role.
// Nothing may follow the program until it is ready, since some versions of head read ahead.
// In a pod, process 1 waits at the named pipe until there is a program for it too.
func Receiver(role string, inPod bool) []string {
	script := `cd ` + pod.Dir + ` && uname -m && read -r size && head -c "$size" >guest && chmod +x guest && `
	if inPod {
		script += `until [ -p arrived ]; do sleep 0.1; done && echo >arrived && `
	}
	return []string{"sh", "-c", script + `echo ready && exec ` + GuestPath + ` ` + role}
}

// Deliver gives a [Receiver] the program that supply returns for its architecture.
func Deliver(ctx context.Context, link io.ReadWriter, supply func(ctx context.Context, arch string) (file string, err error)) error {
	machine, err := readLine(link)
	if err != nil {
		return err
	}
	arch, known := map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[machine]
	if !known {
		return hint.Errorf("the other machine says that it is %+.40q", machine).Try("choose one that is x86_64 or aarch64, and an image whose shell prints nothing at its start")
	}
	file, err := supply(ctx, arch)
	if err != nil {
		return err
	}
	program, err := os.Open(file)
	if err != nil {
		return err
	}
	defer program.Close()
	info, err := program.Stat()
	if err != nil {
		return err
	}
	if _, err := io.Copy(link, io.MultiReader(strings.NewReader(fmt.Sprintln(info.Size())), program)); err != nil {
		return ErrGone
	}
	_, err = readLine(link)
	return err
}

// ErrGone means that the receiver has ended, for a reason that its engine has printed.
var ErrGone = errors.New("the other machine has not taken the guest")

// readLine reads not a byte too many, since the link follows.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for next := make([]byte, 1); len(line) < 100; line = append(line, next[0]) {
		if _, err := io.ReadFull(r, next); err != nil {
			return "", ErrGone
		} else if next[0] == '\n' {
			break
		}
	}
	return string(line), nil
}
