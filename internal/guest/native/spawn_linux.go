package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/reexec"
	"iflow/profiles"
)

// Supported says why the kernel will not do, if so.
func Supported() error {
	if !kernelAtLeast(5, 12) {
		return hint.Errorf("it needs Linux 5.12 or later").Try("use docker or podman")
	}
	return nil
}

// Gaps names the protections that this kernel cannot give to a user.
func Gaps(uid int) (gaps []string) {
	if err := profiles.CheckLandlock(); err != nil {
		gaps = append(gaps, fmt.Sprintf("files are protected by mounts alone: %v", err))
	}
	if !hasOwnPidMax() && (uid == 0 || !hasOwnNproc()) {
		gaps = append(gaps, "the sandbox has no limit on processes: that needs Linux 6.14, or 5.14 and a user other than root")
	}
	return gaps
}

// Before these versions, each limit would be the whole machine's or user's.
func hasOwnPidMax() bool { return kernelAtLeast(6, 14) }
func hasOwnNproc() bool  { return kernelAtLeast(5, 14) }

func kernelAtLeast(wantMajor, wantMinor int) bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor) // or it counts as old
	}
	return major > wantMajor || major == wantMajor && minor >= wantMinor
}

// Attr returns the attributes with which to start the builder for a spec. It gets
// a user namespace if the spec maps ids; otherwise the caller must be root.
func Attr(spec *specs.Spec) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
	}
	if spec.Linux.UIDMappings != nil {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings, attr.GidMappings = idMap(spec.Linux.UIDMappings), idMap(spec.Linux.GIDMappings)
		// Any user but root would lose these at the exec. An overlay works with the
		// rights of whoever mounted it, and needs the last two for its own files.
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER}
	}
	return attr
}

func idMap(mappings []specs.LinuxIDMapping) (converted []syscall.SysProcIDMap) {
	for _, m := range mappings {
		converted = append(converted, syscall.SysProcIDMap{ContainerID: int(m.ContainerID), HostID: int(m.HostID), Size: int(m.Size)})
	}
	return converted
}

// Try finds out whether the user may make a sandbox, by taking the first step.
func Try(ctx context.Context, self string, limit time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("a trial sandbox has not started within %v", limit))
	defer cancel()
	own := func(id int) []specs.LinuxIDMapping {
		return []specs.LinuxIDMapping{{ContainerID: uint32(id), HostID: uint32(id), Size: 1}}
	}
	cmd := exec.CommandContext(ctx, self, reexec.Builder)
	cmd.SysProcAttr = Attr(&specs.Spec{Linux: &specs.Linux{UIDMappings: own(os.Getuid()), GIDMappings: own(os.Getgid())}})
	switch complaint, err := cmd.CombinedOutput(); {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case len(complaint) > 0:
		return errors.New(strings.TrimSpace(string(complaint)))
	case err != nil:
		return Refused(err)
	}
	return nil
}

// Spawn starts the builder with the command iflow, and waits for its guest to end.
func Spawn(specFile string, iflow []string) error {
	spec, err := readSpec(specFile)
	if err != nil {
		return err
	}
	cmd := exec.Command(iflow[0], append(iflow[1:], reexec.Builder, specFile)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, Attr(spec)
	if err := cmd.Start(); err != nil {
		return Refused(err)
	}
	return cmd.Wait()
}
