//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"

	"iflow/internal/shared/link"
)

var forwardedSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH}

func (a *app) control(received os.Signal) link.Control {
	if received == unix.SIGWINCH {
		return link.Control{Resize: a.terminalSize()}
	}
	return link.Control{Signal: unix.SignalName(received.(unix.Signal))}
}
