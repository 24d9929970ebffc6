package guests

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestLeanGuest(t *testing.T) {
	installed := scratch.Dir(t, "mkdir -p bin libexec/iflow; touch bin/iflow; echo shipped > libexec/iflow/iflow-guest-linux-arm64")
	self, dir := filepath.Join(installed, "bin", "iflow"), t.TempDir()
	if err := leanGuest(t.Context(), self, "arm64", dir, io.Discard); err != nil || scratch.Run(t, dir, "cat iflow") != "shipped" {
		t.Errorf("the guest that came with it: %v", err)
	}

	t.Run("with no compiler", func(t *testing.T) {
		t.Setenv("PATH", "")
		if err := leanGuest(t.Context(), self, "riscv64", dir, io.Discard); err == nil || !strings.Contains(err.Error(), "GOARCH=riscv64 go build -o") {
			t.Errorf("got %v", err)
		}
	})

	// The host's own architecture is quick to build for, and takes the same path.
	built := t.TempDir()
	if err := errors.Join(os.RemoveAll(filepath.Join(installed, "libexec")), leanGuest(t.Context(), self, runtime.GOARCH, built, io.Discard)); err != nil {
		t.Fatal(err)
	}
	if loader, err := interpreter(filepath.Join(built, Program)); err != nil || loader != "" {
		t.Errorf("the guest is not a static Linux program: %q, %v", loader, err)
	}
}
