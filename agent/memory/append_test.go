package memory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFactReadsBackAsItWasGiven(t *testing.T) {
	for old, c := range map[string]struct{ start, problem string }{
		"A\n":                      {start: "A\n\n## Memories\n\n"},
		"\ufeff## Memories\r\n- A": {start: "## Memories\n- A\n"},
		"\xff\xfeA\x00\n\x00":      {start: "A\n\n## Memories\n\n"},
		"\xfe\xff\x00A\x00\n":      {start: "A\n\n## Memories\n\n"},
		"caf\xe9\n":                {"caf\ufffd\n\n## Memories\n\n", "save it as UTF-8"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "IFLOW.md")
		for _, err := range []error{os.WriteFile(path, []byte(old), 0o600), os.WriteFile(filepath.Join(dir, "other.md"), []byte("B"), 0o600),
			Append(path, "茶, see\n@other.md")} {
			if err != nil {
				t.Fatal(err)
			}
		}
		r := Reader{Limit: MaxBytes}
		r.Add(dir, path)
		problems := strings.Join(r.Problems, "\n")
		if want := c.start + "- 茶, see \\@other.md\n"; r.Files[0].Text != want || !strings.Contains(problems, c.problem) || (problems == "") != (c.problem == "") {
			t.Errorf("%q became %q, with problems %q; want %q", old, r.Files[0].Text, problems, want)
		}
	}
}
