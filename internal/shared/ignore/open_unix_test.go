//go:build unix

package ignore_test

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"

	"iflow/internal/shared/ignore"
)

func TestAFileThatIsReplacedDuringAWalkIsOpenedOnlyIfItIsStillRegular(t *testing.T) {
	outside := plant(t, map[string]string{"secret": "theirs"})
	for name, c := range map[string]struct {
		swap func(string) error
		want string
	}{
		"another file": {func(name string) error { return os.WriteFile(name, []byte("newer"), 0o666) }, "newer"},
		"a symlink":    {func(name string) error { return os.Symlink(outside+"/secret", name) }, ""},
		"a FIFO":       {func(name string) error { return syscall.Mkfifo(name, 0o666) }, ""},
		"a folder":     {func(name string) error { return os.Mkdir(name, 0o777) }, ""},
	} {
		dir := plant(t, map[string]string{"file": "old"})
		var got []byte
		opened := false
		must(t, ignore.Tree{Root: open(t, dir)}.Walk(t.Context(), ".", func(e ignore.Entry, _ error) error {
			if err := errors.Join(os.Remove(dir+"/file"), c.swap(dir+"/file")); err != nil {
				return err
			}
			file, size, err := e.Open()
			if opened = err == nil; !opened {
				return nil
			}
			defer file.Close()
			if got, err = io.ReadAll(file); size != int64(len(got)) {
				t.Errorf("%s: the size is %d", name, size)
			}
			return err
		}))
		if string(got) != c.want || opened != (c.want != "") {
			t.Errorf("%s: opened %t, and got %q", name, opened, got)
		}
	}
}
