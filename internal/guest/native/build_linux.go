package native

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"iflow/profiles"
)

// Build builds the sandbox in a spec file and executes its process. With no file
// it only checks that it could begin. It must run on a locked thread, because
// the restrictions are that thread's.
func Build(specFile string) error {
	if os.Getpid() != 1 {
		return errors.New("the builder is started by iflow, in namespaces of its own")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return Refused(err)
	}
	if specFile == "" {
		return nil
	}
	spec, err := readSpec(specFile)
	if err != nil {
		return err
	}
	grants, err := buildRoot(spec)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		what string
		do   func() error
	}{
		{"naming the host", func() error { return unix.Sethostname([]byte(spec.Hostname)) }},
		{"starting the loopback", StartLoopback},
		{"limiting processes", func() error { return limitPids(*spec.Linux.Resources.Pids.Limit) }},
		{"sealing the root", sealRoot},
		{"dropping privileges", func() error { return dropPrivileges(spec) }},
		{"restricting files", func() error { return restrictFiles(grants) }},
		{"restricting system calls", profiles.Seccomp},
		{"starting the guest", func() error { return syscall.Exec(spec.Process.Args[0], spec.Process.Args, nil) }},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

func readSpec(file string) (*specs.Spec, error) {
	encoded, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	spec := new(specs.Spec)
	return spec, json.Unmarshal(encoded, spec)
}

// StartLoopback brings up that of a new network namespace.
func StartLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	// As in Docker, low ports need no privilege. Some containers do not let us say so.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// limitPids needs no cgroup, which an ordinary user may not have.
func limitPids(limit int64) error {
	if hasOwnPidMax() {
		return os.WriteFile("/proc/sys/kernel/pid_max", []byte(strconv.FormatInt(limit, 10)), 0)
	}
	var current unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &current); err != nil || !hasOwnNproc() {
		return err
	}
	bound := min(current.Max, uint64(limit))
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: bound, Max: bound})
}

// dropPrivileges leaves no capability, and no way to get one back, to root either.
func dropPrivileges(spec *specs.Spec) error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break // that was the last
		} else if err != nil {
			return err
		}
	}
	if user := spec.Process.User; spec.Linux.UIDMappings == nil {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(int(user.GID)), syscall.Setuid(int(user.UID))); err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

func restrictFiles(grants []profiles.Grant) error {
	if profiles.CheckLandlock() != nil {
		return nil // the host has warned of it; see Gaps
	}
	return profiles.Landlock(grants)
}
