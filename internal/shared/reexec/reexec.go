// Package reexec names the roles in which iflow starts itself. Each is given as
// the first argument.
package reexec

const (
	// Guest serves the link on stdin and stdout.
	Guest = "__guest"
	// SealedGuest does so through TLS.
	SealedGuest = "__sealed-guest"
	// FarGuest does so in a container on another machine.
	FarGuest = "__far-guest"
	// PodGuest does so in a pod.
	PodGuest = "__pod-guest"
	// Warden is process 1 of that pod.
	Warden = "__warden"
	// Probe tries things as a command in the sandbox would.
	Probe = "__probe"
	// Builder starts in new namespaces, builds the sandbox in a spec file and
	// becomes its guest.
	Builder = "__build"
	// Spawn starts Builder in new namespaces. It takes the spec file, and then the
	// command that runs iflow.
	Spawn = "__spawn"
)
