package pod

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const loopback = "lo"

// Ward serves one guest, and returns when that has gone or has been silent for too long.
// The process must be closed to inspection already.
func Ward(silence time.Duration) error {
	if os.Getpid() != 1 {
		return errors.New("the pod shares its processes with another container")
	}
	door, err := net.ListenUnix("unix", &net.UnixAddr{Name: wardenSocket})
	if err != nil {
		return err
	}
	_ = door.SetDeadline(time.Now().Add(meeting)) // it is open
	guest, err := door.AcceptUnix()
	if door.Close(); err != nil {
		return err
	}
	_ = guest.SetDeadline(time.Now().Add(meeting))
	requests, err := takeListener(guest)
	if err == nil {
		err = killAllBut(guest)
	}
	if err != nil {
		return err
	}
	go answer(requests)
	for _, err = guest.Write([]byte{0}); err == nil; _, err = guest.Read(make([]byte, 1)) {
		_ = guest.SetDeadline(time.Now().Add(silence))
	}
	return nil
}

func takeListener(guest *net.UnixConn) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := guest.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return 0, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		if descriptors, _ := unix.ParseUnixRights(&messages[0]); len(descriptors) == 1 {
			return descriptors[0], nil
		}
	}
	return 0, errors.New("the guest has sent no filter")
}

// killAllBut ends what the pod's start has left. Those processes are not confined, and a
// command could take them over.
func killAllBut(guest *net.UnixConn) error {
	raw, err := guest.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if err := errors.Join(raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }), err); err != nil {
		return err
	}
	for deadline := time.Now().Add(meeting); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		entries, err := os.ReadDir("/proc")
		alone := err == nil
		for _, entry := range entries {
			if pid, _ := strconv.Atoi(entry.Name()); pid > 1 && pid != int(peer.Pid) {
				alone = false
				_ = unix.Kill(pid, unix.SIGKILL) // the next look tells
			}
		}
		if alone {
			return nil
		}
	}
	return fmt.Errorf("other processes are still in the pod after %v", meeting)
}

// These are struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	request struct {
		id   uint64
		_    [3]uint64 // who has asked, for which call, and from where
		args [6]uint64
	}
	refusal struct {
		id    uint64
		_     int64
		errno int32
		_     uint32
	}
	handing struct {
		id                               uint64
		flags, descriptor, _, closeFlags uint32
	}
)

func ioctl[T any](fd int, op uint, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), uintptr(op), uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

// answer makes the sockets that are asked for. Their arguments are numbers, so no command can change them meanwhile.
func answer(requests int) {
	for {
		var r request
		if err := ioctl(requests, unix.SECCOMP_IOCTL_NOTIF_RECV, &r); err != nil { // the caller was interrupted, or has gone
			time.Sleep(time.Millisecond)
			continue
		}
		kind := int(int32(r.args[1]))
		socket, err := boundSocket(int(int32(r.args[0])), kind, int(int32(r.args[2])))
		if err == nil {
			err = ioctl(requests, unix.SECCOMP_IOCTL_NOTIF_ADDFD,
				&handing{id: r.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, descriptor: uint32(socket), closeFlags: uint32(kind & unix.SOCK_CLOEXEC)})
			unix.Close(socket)
		}
		if errno, failed := errors.AsType[unix.Errno](err); failed {
			_ = ioctl(requests, unix.SECCOMP_IOCTL_NOTIF_SEND, &refusal{id: r.id, errno: -int32(errno)})
		}
	}
}

func boundSocket(family, kind, protocol int) (int, error) {
	if kind&^(unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK) != unix.SOCK_STREAM || protocol != 0 && protocol != unix.IPPROTO_TCP {
		return 0, unix.EPROTONOSUPPORT
	}
	socket, err := unix.Socket(family, kind, unix.IPPROTO_TCP)
	if err != nil {
		return 0, err
	}
	// A connection to another address goes nowhere, and should give up in seconds, not minutes.
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_SYNCNT, 2)
	if err := unix.BindToDevice(socket, loopback); err != nil {
		unix.Close(socket)
		return 0, err
	}
	return socket, nil
}
