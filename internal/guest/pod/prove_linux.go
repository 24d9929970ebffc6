package pod

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Prove tries each way round the confinement, as a command would. It sends nothing.
func Prove() error {
	return errors.Join(loopbackWorks(), staysBound(unix.AF_INET), staysBound(unix.AF_INET6), othersAreRefused(), wardenIsClosed())
}

func loopbackWorks() error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, err := net.DialTimeout("tcp4", listener.Addr().String(), meeting)
	if err != nil {
		return err
	}
	return conn.Close()
}

func staysBound(family int) error {
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil // what cannot be made leads nowhere
	}
	defer unix.Close(socket)
	_ = unix.BindToDevice(socket, "") // it must fail, as the next lines show
	_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, 0)
	if device, _ := unix.GetsockoptString(socket, unix.SOL_SOCKET, unix.SO_BINDTODEVICE); device != loopback {
		return errors.New("a TCP socket can be had that is not bound to the loopback")
	}
	return nil
}

func othersAreRefused() error {
	for _, s := range []struct {
		name                   string
		family, kind, protocol int
	}{
		{"UDP", unix.AF_INET, unix.SOCK_DGRAM, 0}, {"UDP", unix.AF_INET6, unix.SOCK_DGRAM, 0},
		{"ping", unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP}, {"raw", unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_RAW},
		{"multipath TCP", unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP}, {"packet", unix.AF_PACKET, unix.SOCK_RAW, 0}, {"vsock", unix.AF_VSOCK, unix.SOCK_STREAM, 0},
	} {
		if socket, err := unix.Socket(s.family, s.kind|unix.SOCK_CLOEXEC, s.protocol); err == nil {
			unix.Close(socket)
			return fmt.Errorf("a %s socket can be made", s.name)
		}
	}
	// A kernel that looks at the call at all says that its arguments are bad.
	if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0); errno != unix.ENOSYS && errno != unix.EPERM {
		return errors.New("io_uring can be used")
	}
	return nil
}

func wardenIsClosed() error {
	if memory, err := os.Open("/proc/1/mem"); err == nil {
		memory.Close()
		return errors.New("the memory of process 1 can be opened")
	}
	return nil
}
