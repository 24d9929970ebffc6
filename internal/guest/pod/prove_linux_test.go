package pod

import (
	"strings"
	"testing"
)

// The permitted twin is each start of a sandbox in a pod.
func TestTheProofFailsWithoutConfinement(t *testing.T) {
	err := Prove()
	for _, want := range []string{"not bound to the loopback", "a UDP socket can be made"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
