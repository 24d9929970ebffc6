package remotes

import (
	"bytes"
	"crypto/rand"
	"os"
	"strings"
	"testing"
)

func TestAMirrorTakesOnlyWhatIsSmallAndWhole(t *testing.T) {
	git, err := newHostGit(os.Environ(), nil, nil)
	if err != nil {
		t.Skip(err)
	}
	// The remote is a path, which git is not allowed to follow.
	m, source := newMirror(git, t.TempDir(), address{raw: "nowhere"}, nil), git.with(parseConfig(t, "[user]\nname = Test\nemail = test@example.invalid"), "GIT_DIR="+t.TempDir())
	run := func(stdin string, args ...string) string {
		t.Helper()
		printed, _, err := source.run(t.Context(), strings.NewReader(stdin), args...)
		if err != nil {
			t.Fatal(err)
		}
		return printed
	}
	id := func(stdin string, args ...string) string { return strings.TrimSpace(run(stdin, args...)) }
	run("", "init", "--bare")

	const limit = 2 << 20
	noise := func() string {
		data := make([]byte, limit*2/3)
		rand.Read(data)
		return id(string(data), "hash-object", "-w", "--stdin")
	}
	file, another := noise(), noise()
	tree := id("100644 blob "+file+"\tfile\n", "mktree")
	commit := id("first", "commit-tree", tree)
	zeros := id(string(bytes.Repeat([]byte{0}, 2*limit)), "hash-object", "-w", "--stdin")
	for name, c := range map[string]struct {
		objects   []string
		tip, want string
	}{
		"all is there":       {[]string{commit, tree, file}, commit, ""},
		"a file is missing":  {[]string{commit, tree}, commit, "rev-list"},
		"the tip is a tree":  {[]string{tree, file}, tree, "cannot be a tree"},
		"the pack is large":  {[]string{commit, tree, file, another}, commit, "exceeds maximum allowed size"},
		"an object is large": {[]string{commit, tree, file, zeros}, commit, "over limit"},
	} {
		err := m.use(t.Context(), func() error {
			if err := m.take(t.Context(), strings.NewReader(run(strings.Join(c.objects, "\n")+"\n", "pack-objects", "--stdout")), limit); err != nil {
				return err
			}
			return m.checkCommit(t.Context(), c.tip)
		})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
