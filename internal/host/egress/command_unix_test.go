//go:build unix

package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"iflow/hack/scratch"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/words"
)

// With arguments, the test binary plays a part: "proxy PORT" or "host PORT".
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "proxy" {
		signal.Ignore(syscall.SIGTERM)
		panic(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(tellTale)))
	}
	if len(os.Args) == 3 && os.Args[1] == "host" {
		port := must(parsePort(os.Args[2]))
		g := must(commandGate(Config{}, proxyLine(port)+" & wait", port))
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(must(0, g.Close()))
	}
	os.Exit(m.Run())
}

func proxyLine(port uint16) string {
	return words.Join([]string{must(os.Executable()), "proxy", fmt.Sprint(port)})
}

func commandGate(config Config, line string, port uint16) (*Gate, error) {
	m := (&world{real: []string{fmt.Sprint("localhost:", port)}}).machine()
	m.commandPort, config.ProxyCommand = port, Entry{line, "COMMAND"}
	if config.Env == nil {
		config.Env = []string{"PATH=/usr/bin:/bin"}
	}
	g := must(newGate(config, m))
	return g, g.Attach(context.Background(), new(fakeGuest))
}

// awaitDeath connects to the proxy, and returns a check that this gets cut off.
func awaitDeath(t *testing.T, port uint16) func() {
	conn := must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)))
	return func() {
		defer conn.Close()
		_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the proxy lives on")
		}
	}
}

func TestTheProxyCommandRunsOutsideTheWorkspace(t *testing.T) {
	home, workspace, port := paths.Real(t.TempDir()), t.TempDir(), scratch.Port(t)
	g := must(commandGate(Config{
		Allow: given("a.test"), Home: home, Writable: []string{workspace},
		Env: []string{"PATH=" + workspace + "/bin:.:/usr/bin:/bin", "NO_PROXY=*"},
	}, `echo "$PWD $PATH" >seen; `+proxyLine(port), port))
	died := awaitDeath(t, port)

	if got := greeting(t, g, "a.test:443"); got != "CONNECT a.test:443 " {
		t.Errorf("got %q", got)
	}
	if seen := string(must(os.ReadFile(filepath.Join(home, "seen")))); seen != home+" /usr/bin:/bin\n" {
		t.Errorf("its folder and PATH: %q", seen)
	}
	if _, err := commandGate(Config{}, "true", port); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("with the port taken: got %v", err)
	}
	g.Close()
	died()
}

func TestAProxyCommandThatFails(t *testing.T) {
	_, err := commandGate(Config{}, "echo no such proxy >&2; exit 3", scratch.Port(t))
	if err == nil || !strings.HasPrefix(err.Error(), "COMMAND: exit status 3\nno such proxy\nhint: ") {
		t.Fatalf("got %v", err)
	}
}

func TestTheProxyCommandDiesWithAKilledHost(t *testing.T) {
	port := scratch.Port(t)
	host := exec.Command(must(os.Executable()), "host", fmt.Sprint(port))
	out := must(host.StdoutPipe())
	must(host.StdinPipe())
	must(0, host.Start())
	must(bufio.NewReader(out).ReadString('\n'))
	died := awaitDeath(t, port)

	must(0, host.Process.Kill())
	_ = host.Wait()
	died()
}
