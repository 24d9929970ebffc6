package guest

import (
	"fmt"
	"io"
	"time"

	"iflow/internal/guest/pod"
	"iflow/internal/shared/link"
	"iflow/internal/shared/mirror"
)

// farGuest is one on another machine. It implements [link.FarHandler].
type farGuest struct {
	*guest
	pulse func()
}

func (g farGuest) Pulse() { g.pulse() }

func (g farGuest) Mirror(dir string, conn io.ReadWriter) {
	folder, err := mirror.Open(dir)
	if err == nil {
		defer folder.Close()
		err = mirror.Serve(conn, folder)
	}
	if err != nil {
		exit(fmt.Errorf("the workspace in the sandbox: %w", err))
	}
}

// MainFar is [Main] for process 1 of a container on another machine, which may never learn that its link has gone.
func MainFar() {
	lost := time.AfterFunc(link.Silence, func() { exit(link.ErrSilent) })
	run(false, func(g *guest) (link.Handler, error) {
		return farGuest{g, func() { lost.Reset(link.Silence) }}, nil
	})
}

// MainInPod is [Main] for a pod, whose network it has to take away first. Process 1 is the warden.
func MainInPod() {
	run(false, func(g *guest) (link.Handler, error) {
		pulse, err := pod.Confine()
		g.underWarden = true
		return farGuest{g, pulse}, err
	})
}

// MainWarden runs process 1 of a pod, and exits. It must be called as [Main] is.
func MainWarden() {
	if _, err := seizeStdio(); err != nil {
		exit(err)
	}
	reserveThreads()
	go func() { exit(pod.Ward(link.Silence)) }()
	reapOrphans()
}
