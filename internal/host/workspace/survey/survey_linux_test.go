package survey

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"iflow/internal/host/disk"
)

func sh(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// settled surveys a new folder, once its stamps can vouch for it.
func settled(t *testing.T) *Folder {
	dir := t.TempDir()
	if localDevice(dir) == 0 {
		t.Skip("no listing is remembered on this file system")
	}
	sh(t, dir, "mkdir -p a/b/c quiet other/.git other/objects other/refs; ln -s . other/link; touch a/b/c/file quiet/file other/theirs other/HEAD; touch -d 2020-01-01 a/b/c other")
	for {
		folder, err := Take(dir)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(folder.Dirs, func(name string) bool { return folder.listings[name].stamp == disk.Stamp{} }) {
			return folder
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func TestASecondSurveyFindsWhatAFreshOneDoes(t *testing.T) {
	for name, change := range map[string]string{
		"nothing":                           "true",
		"a repository, deep down":           "mkdir a/b/c/.git",
		"a name, with the time put back":    "touch a/b/c/new; touch -d 2020-01-01 a/b/c",
		"a file that becomes a symlink":     "ln -sf /etc a/b/c/file",
		"a folder in the place of another":  "rm -r a/b/c; mv other a/b/c",
		"a folder above that is renamed":    "mv a z; mkdir -p a/b/c",
		"a folder that becomes a symlink":   "mv a/b moved; ln -s ../moved a/b",
		"a folder that becomes a bare repo": "cd a/b; touch HEAD; mkdir objects refs",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			before := settled(t)
			sh(t, before.Path, change)
			again, err := before.Again()
			if err != nil {
				t.Fatal(err)
			}
			fresh, err := Take(before.Path)
			if err != nil {
				t.Fatal(err)
			}
			lists := func(f *Folder) [][]string {
				return [][]string{slices.Sorted(slices.Values(f.Files)), slices.Sorted(slices.Values(f.Dirs)), f.Gits, f.Links, f.Closed}
			}
			if !slices.EqualFunc(lists(again), lists(fresh), slices.Equal) {
				t.Errorf("got %q, want %q", lists(again), lists(fresh))
			}
			if again.listings["quiet"] != before.listings["quiet"] {
				t.Error("a folder that has not changed was listed again")
			}
		})
	}
}

func TestAStampVouchesOnlyOnALocalFileSystemAndAfterATick(t *testing.T) {
	dir := settled(t).Path
	info, err := os.Stat(dir)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		local   uint64
		age     time.Duration
		vouches bool
	}{
		"an old folder":                        {localDevice(dir), time.Hour, true},
		"it is listed within a tick":           {localDevice(dir), time.Millisecond, false},
		"the file system is not known":         {0, time.Hour, false},
		"another file system is mounted there": {localDevice(dir) + 1, time.Hour, false},
	} {
		w := &walk{local: c.local, folder: &Folder{Taken: disk.ChangeTime(info).Add(c.age)}}
		if l, err := w.list(".", dir); err != nil || (l.stamp != disk.Stamp{}) != c.vouches {
			t.Errorf("%s: got %+v, %v", name, l, err)
		}
	}
}

func TestAFoldersNamesAreGivenOnlyForItsStamp(t *testing.T) {
	folder := settled(t)
	names := func(dir string) ([]string, bool) {
		info, err := os.Lstat(folder.Abs(dir))
		if err != nil {
			t.Fatal(err)
		}
		names, known := folder.Names(folder.Abs(dir), disk.StampOf(info))
		return slices.Sorted(slices.Values(names)), known
	}
	if got, known := names("other"); !known || !slices.Equal(got, []string{".git", "HEAD", "link", "objects", "refs", "theirs"}) {
		t.Errorf("got %q, %t", got, known)
	}
	sh(t, folder.Path, "touch other/new; touch -d 2020-01-01 other")
	for _, dir := range []string{"other", "other/.git"} {
		if got, known := names(dir); known {
			t.Errorf("%s: got %q", dir, got)
		}
	}
}
