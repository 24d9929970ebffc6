package images

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// foreignGuest supplies a guest for a system on which the running program cannot
// run: the one that came with it, or else one built from its source.
func foreignGuest(ctx context.Context, self, arch, dir string, progress io.Writer) error {
	name, to := "iflow-guest-linux-"+arch, filepath.Join(dir, guestProgram)
	bin := filepath.Dir(paths.Real(self))
	for _, shipped := range []string{filepath.Join(bin, name), filepath.Join(bin, "..", "libexec", "iflow", name)} {
		if _, err := os.Stat(shipped); err == nil {
			return copyProgram(shipped, to)
		}
	}

	_, thisFile, _, _ := runtime.Caller(0)
	source := filepath.Dir(filepath.Dir(thisFile))
	compiler, noCompiler := exec.LookPath("go")
	if _, noSource := os.Stat(filepath.Join(source, "cmd", "iflow-guest")); noCompiler != nil || noSource != nil || !filepath.IsAbs(source) {
		return hint.Errorf("the image needs a guest for linux/%s, and none came with this iflow", arch).
			Try("in iflow's source, run: CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %q ./cmd/iflow-guest", arch, filepath.Join(bin, name))
	}
	fmt.Fprintf(progress, "Building the guest for linux/%s from %s, once\n", arch, source)
	goTool := program.Program{Argv: []string{compiler, "-C", source}, Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)}
	if err := goTool.Show(ctx, progress, "build", "-buildvcs=false", "-o", to, "./cmd/iflow-guest"); err != nil {
		return fmt.Errorf("the guest for linux/%s could not be built: %w", arch, err)
	}
	return os.Chmod(to, 0o755)
}
