// Package mounts decides what a sandbox sees of the host: the workspace, the
// paths that the user shares, and the parts of those that are read-only or
// hidden. [Plan] is the place to begin. Its result suits every provider.
//
// Other modules can use [Bind], [Order], [Inside], [Folders] and [WritableShares].
// [Plan] and [Secrets] are for iflow alone: the folders of a [Request] are an internal type.
package mounts

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Home is the sandbox's home folder.
const Home = "/home/sandbox"

// Role is what a mount is for.
type Role string

// The roles.
const (
	Workspace Role = "workspace" // a folder that the agent works in, or its repository
	Shared    Role = "shared"    // a path that the user named
	Protected Role = "protected" // a read-only part of one of those
	Hidden    Role = "hidden"    // an empty file or folder over a secret
	System    Role = "system"    // what the provider adds to make a usable machine
)

// Mount is one entry of a sandbox's file system.
type Mount struct {
	specs.Mount
	Role Role `json:"role"`
	// Why names the setting or the reason behind it, for people.
	Why string `json:"why"`
	// Over is the host path that a Protected or Hidden mount lies over.
	Over string `json:"over,omitempty"`
}

// Bind returns a mount that shows the host path source at destination.
func Bind(role Role, source, destination string, writable bool, why string) Mount {
	access := "ro"
	if writable {
		access = "rw"
	}
	return Mount{Role: role, Why: why,
		Mount: specs.Mount{Type: "bind", Source: source, Destination: destination, Options: []string{access}}}
}

// Writable reports whether the sandbox can change what is in the mount.
func (m Mount) Writable() bool { return !slices.Contains(m.Options, "ro") }

// Inside returns the path at which a sandbox sees a host path. It is the same,
// except that a Windows host's C:\x is /c/x.
func Inside(path string) string { return translate(path, runtime.GOOS) }

func translate(path, goos string) string {
	if goos != "windows" {
		return path
	}
	path = strings.ReplaceAll(path, `\`, "/")
	if hasDrive(path) {
		path = "/" + strings.ToLower(path[:1]) + path[2:]
	}
	return "/" + strings.Trim(path, "/")
}

func hasDrive(path string) bool {
	return len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\')
}

// Order puts each mount after those that it lies in. Of two with the same
// destination, the later one stays.
func Order(mounts []Mount) []Mount {
	ordered := slices.Clone(mounts)
	slices.Reverse(ordered)
	slices.SortStableFunc(ordered, func(a, b Mount) int { return strings.Compare(a.Destination, b.Destination) })
	return slices.CompactFunc(ordered, func(a, b Mount) bool { return a.Destination == b.Destination })
}

// shows returns where the sandbox sees a host path through this mount.
func (m Mount) shows(hostPath string) (string, bool) {
	rel, err := filepath.Rel(m.Source, hostPath)
	if err != nil || !filepath.IsLocal(rel) {
		return "", false
	}
	return filepath.ToSlash(filepath.Join(m.Destination, rel)), true
}
