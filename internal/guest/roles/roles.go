// Package roles lets a program play the parts named in package reexec.
package roles

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"iflow/internal/guest"
	"iflow/internal/guest/native"
	"iflow/internal/guest/probe"
	"iflow/internal/shared/reexec"
)

// Both the guest and the builder need the main thread, and only during
// initialization can a goroutine be sure of getting it.
func init() {
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "__") {
		runtime.LockOSThread()
	}
}

// Play never returns if the program was started in one of the roles. It must be
// called from main.
func Play() {
	var err error
	switch args := slices.Concat(os.Args[1:], []string{"", ""}); args[0] {
	case reexec.Guest, reexec.SealedGuest:
		guest.Main(args[0] == reexec.SealedGuest)
	case reexec.FarGuest:
		guest.MainFar()
	case reexec.PodGuest:
		guest.MainInPod()
	case reexec.Warden:
		guest.MainWarden()
	case reexec.Probe:
		err = probe.Main(os.Stdin, os.Stdout)
	case reexec.Builder:
		err = native.Build(args[1])
	case reexec.Spawn:
		err = native.Spawn(args[1], os.Args[min(3, len(os.Args)):])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
