package profiles

import (
	"fmt"
	"slices"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	moby "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const newNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWUSER |
	unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWCGROUP

// Seccomp limits the calling thread, which must be locked, to the system calls
// that Docker allows a container without capabilities. So a program that works
// under one provider works under the other.
func Seccomp() error {
	policy, err := seccompPolicy()
	if err == nil {
		err = seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: policy})
	}
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return nil
}

func seccompPolicy() (seccomp.Policy, error) {
	docker, err := moby.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		return seccomp.Policy{}, err
	}
	table, err := arch.GetInfo("")
	if err != nil {
		return seccomp.Policy{}, err
	}
	var always []string
	for _, call := range docker.Syscalls {
		for _, name := range call.Names {
			if _, known := table.SyscallNames[name]; known && call.Action == specs.ActAllow && len(call.Args) == 0 {
				always = append(always, name)
			}
		}
	}
	slices.Sort(always)

	// After a condition fails, the library goes on comparing with the argument in
	// place of the call's number. Hence the order: a clone that fails its test has
	// a namespace flag, so its argument is no call's number; a socket that fails
	// all of its own has a family that is not the number of personality.
	return seccomp.Policy{DefaultAction: seccomp.ActionErrno, Syscalls: []seccomp.SyscallGroup{
		{Action: seccomp.ActionAllow, Names: slices.Compact(always)},
		// Its flags are out of a filter's reach. Told that it does not exist, libc uses clone.
		{Action: seccomp.ActionErrno | seccomp.Action(unix.ENOSYS), Names: []string{"clone3"}},
		allowWhen("clone", seccomp.BitsNotSet, newNamespaces),
		allowWhen("socket", seccomp.Equal, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
		// The usual personality, a query, and the one with which debuggers fix addresses.
		allowWhen("personality", seccomp.Equal, 0, 0xffffffff, 0x40000),
	}}, nil
}

// allowWhen allows a call whose first argument passes the test with one of the values.
func allowWhen(name string, test seccomp.Operation, values ...uint64) seccomp.SyscallGroup {
	group := seccomp.SyscallGroup{Action: seccomp.ActionAllow}
	for _, value := range values {
		group.NamesWithCondtions = append(group.NamesWithCondtions, seccomp.NameWithConditions{
			Name: name, Conditions: seccomp.ArgumentConditions{{Operation: test, Value: value}}})
	}
	return group
}
