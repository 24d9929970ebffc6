package pod

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"iflow/internal/shared/hint"
)

const (
	wardenSocket = Dir + "/warden"
	// meeting is how long the guest and the warden wait for each other.
	meeting = 20 * time.Second
)

// Confine confines this process and all that it will start, and proves that it has. Pulse
// keeps the warden from ending the pod.
func Confine() (pulse func(), err error) {
	warden, err := meetWarden()
	if err == nil {
		err = install(warden)
	}
	if err == nil {
		err = Prove()
	}
	if err != nil {
		return nil, hint.Errorf("the pod's network cannot be taken away, so nothing is run: %w", err).
			Try("that takes Linux 5.14 or later, and a runtime that passes seccomp's notifications on, as runc does and gVisor does not")
	}
	return func() { _, _ = warden.Write([]byte{0}) }, nil // without the warden, the pod is ending
}

func meetWarden() (conn *net.UnixConn, err error) {
	for deadline := time.Now().Add(meeting); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: wardenSocket}); err == nil {
			break
		}
	}
	return conn, err
}

// install loads the filter, and returns once the warden is ready to answer it.
func install(warden *net.UnixConn) error {
	instructions, err := filter(runtime.GOARCH)
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: (*unix.SockFilter)(unsafe.Pointer(&instructions[0]))}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	defer unix.Close(int(listener))
	if _, _, err = warden.WriteMsgUnix([]byte{0}, unix.UnixRights(int(listener)), nil); err == nil {
		_, err = warden.Read(make([]byte, 1))
	}
	return err
}

// filter allows all but the ways to make a socket that could lead out. It is written out,
// since the library that the native sandbox uses knows no notifications.
func filter(goarch string) ([]bpf.RawInstruction, error) {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[goarch]
	if !known { // others have socketcall, whose arguments a filter cannot read
		return nil, errors.New("that is only possible on amd64 and arm64")
	}
	// These are the fields of struct seccomp_data. An argument's lower half comes first.
	const number, architecture, family, protocol = 0, 4, 16, 32
	const x32 = 0x40000000
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	skipUnless := func(test bpf.JumpTest, value uint32, skip uint8) bpf.Instruction {
		return bpf.JumpIf{Cond: test, Val: value, SkipFalse: skip}
	}
	refuse := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	allow, ask := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}, bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
	return bpf.Assemble([]bpf.Instruction{
		load(architecture),
		skipUnless(bpf.JumpNotEqual, arch, 1), refuse(unix.ENOSYS),
		load(number),
		skipUnless(bpf.JumpGreaterOrEqual, x32, 1), refuse(unix.ENOSYS),
		skipUnless(bpf.JumpEqual, unix.SYS_IO_URING_SETUP, 1), refuse(unix.ENOSYS), // a ring makes sockets of its own
		skipUnless(bpf.JumpEqual, unix.SYS_SOCKETPAIR, 4),
		load(family), skipUnless(bpf.JumpEqual, unix.AF_UNIX, 1), allow, refuse(unix.EAFNOSUPPORT),
		skipUnless(bpf.JumpNotEqual, unix.SYS_SOCKET, 1), allow,
		load(family),
		skipUnless(bpf.JumpEqual, unix.AF_UNIX, 1), allow,
		skipUnless(bpf.JumpEqual, unix.AF_INET, 1), ask,
		skipUnless(bpf.JumpEqual, unix.AF_INET6, 1), ask,
		// Programs list the interfaces this way.
		skipUnless(bpf.JumpEqual, unix.AF_NETLINK, 3), load(protocol), skipUnless(bpf.JumpEqual, unix.NETLINK_ROUTE, 1), allow,
		refuse(unix.EAFNOSUPPORT),
	})
}
