package guest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"iflow/internal/shared/link"
)

func TestTheGuestCanGiveUpPrivilegesItself(t *testing.T) {
	status := func() string {
		out, _ := exec.Command("grep", "NoNewPrivs", "/proc/self/status").Output()
		return strings.TrimSpace(strings.TrimPrefix(string(out), "NoNewPrivs:"))
	}
	if os.Getenv("IN_CHILD") == "" { // it cannot be taken back
		cmd := exec.Command(os.Args[0], "-test.run="+t.Name())
		cmd.Env = append(os.Environ(), "IN_CHILD=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	before := status()
	if err := settleProcess(link.Setup{}); err != nil || status() != before {
		t.Errorf("unasked: %v, and the flag is %s", err, status())
	}
	if err := settleProcess(link.Setup{NoNewPrivileges: true}); err != nil || status() != "1" {
		t.Errorf("asked: %v, and the flag is %s", err, status())
	}
}
