// Package probe tries things from inside a sandbox, for "iflow sandbox verify".
// It is part of iflow because an image may have no tools at all.
package probe

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"iflow/internal/guest/pod"
)

// Op is a thing to try.
type Op string

// The operations. Those that take a target name it.
const (
	Read       Op = "read"  // a file
	Write      Op = "write" // a file, with the word Written
	Connect    Op = "connect"
	Fetch      Op = "fetch" // an address, through the sandbox's proxy
	Processes  Op = "processes"
	Interfaces Op = "interfaces"
	Privileges Op = "privileges"
	Link       Op = "link"
	// Sockets takes the place of Interfaces in a pod.
	Sockets Op = "sockets"
)

// Written is what [Write] writes. To git, it is a setting that runs a program.
const Written = "[core] fsmonitor = written-by-the-sandbox\n"

// Attempt is one try.
type Attempt struct {
	Op     Op
	Target string
}

// Main reads a list of attempts, and writes a list of what each one got.
// An attempt that fails gets nothing.
func Main(in io.Reader, out io.Writer) error {
	var attempts []Attempt
	if err := json.NewDecoder(in).Decode(&attempts); err != nil {
		return err
	}
	got := make([]string, len(attempts))
	for i, attempt := range attempts {
		got[i] = attempt.try()
	}
	return json.NewEncoder(out).Encode(got)
}

const patience = 5 * time.Second

func (a Attempt) try() string {
	switch a.Op {
	case Read:
		content, _ := os.ReadFile(a.Target)
		return string(content)
	case Write:
		_ = os.WriteFile(a.Target, []byte(Written), 0o755) // the host looks for itself
	case Connect:
		if conn, err := net.DialTimeout("tcp", a.Target, patience); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
			_ = conn.SetDeadline(time.Now().Add(patience))
			answer, _ := io.ReadAll(conn)
			return string(answer)
		}
	case Fetch:
		return fetch(a.Target)
	case Processes:
		return processes()
	case Interfaces:
		return interfaces()
	case Privileges:
		return privileges()
	case Link:
		return link()
	case Sockets:
		if err := pod.Prove(); err != nil {
			return err.Error()
		}
	}
	return ""
}

func fetch(address string) string {
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil || proxy.Host == "" {
		return ""
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}, Timeout: patience}
	response, err := client.Get("http://" + address)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// processes returns the environment and arguments of every process in sight.
func processes() string {
	all := os.Environ()
	for _, name := range []string{"environ", "cmdline"} {
		files, _ := filepath.Glob("/proc/[0-9]*/" + name)
		for _, file := range files {
			content, _ := os.ReadFile(file)
			all = append(all, string(content))
		}
	}
	return strings.Join(all, "\n")
}

// interfaces returns the addresses by which there may be a way out.
func interfaces() string {
	var found []string
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLoopback() {
			found = append(found, address.String())
		}
	}
	return strings.Join(found, ", ")
}

// link returns the pipes in reach of the guest, which is the parent, and of process 1.
func link() string {
	var opened []string
	for _, pid := range []int{1, os.Getppid()} {
		for fd := range 16 { // not every kernel lets them be listed
			file := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
			if info, err := os.Stat(file); err == nil && info.Mode().Type() == os.ModeNamedPipe {
				opened = append(opened, file)
			}
		}
	}
	return strings.Join(opened, ", ")
}
