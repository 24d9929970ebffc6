package tools_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

func patchOf(lines ...string) args {
	return args{"input": "*** Begin Patch\n" + strings.Join(lines, "\n") + "\n*** End Patch\n"}
}

// holdsOnly checks all that is in the project. A folder that is empty ends in a slash.
func (p project) holdsOnly(want files) {
	p.Helper()
	got := files{}
	must(p, fs.WalkDir(os.DirFS(p.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if inside, _ := os.ReadDir(p.path(name)); !entry.IsDir() {
			data, _ := os.ReadFile(p.path(name))
			got[name] = string(data)
		} else if len(inside) == 0 {
			got[name+"/"] = ""
		}
		return err
	}))
	if !maps.Equal(got, want) {
		p.Errorf("the project holds %q, want %q", got, want)
	}
}

func TestAModelIsOfferedOneWayToEdit(t *testing.T) {
	for _, patches := range []bool{false, true} {
		p := openProject(t, chat.Setting{Dir: plant(t, files{"f": "a\n"}), Model: chat.ModelTraits{Patches: patches}})
		offered := map[string]chat.Tool{}
		for _, d := range p.Declarations() {
			offered[d.Name] = d
		}
		if _, replaces := offered["replace"]; replaces == patches || (offered["apply_patch"].Grammar != "") != patches || offered["write_file"].Name == "" {
			t.Errorf("patches %t: %v", patches, slices.Collect(maps.Keys(offered)))
		}
		p.ok("replace", swap("f", "a", "b"))
		p.ok("apply_patch", patchOf("*** Update File: f", "-b", "+c"))
		p.holds("f", "c\n")
	}
}

func TestPatchOfSeveralFiles(t *testing.T) {
	p := newProject(t, files{"a": "1\n2\n", "old": "x\ny\n", "image": "\x00\x01", "gone": "bye\n", "again": "first\n"})
	patch := patchOf("*** Add File: d/e/new", "+n", "*** Update File: a", "-1", "+one", "*** Update File: ./a", "-2", "+two",
		"*** Update File: old", "*** Move to: d/moved", "-y", "+z", "*** Update File: image", "*** Move to: picture",
		"*** Delete File: gone", "*** Delete File: again", "*** Add File: again", "+second")
	data, _ := json.Marshal(patch)
	job, _ := p.Prepare(chat.Call{Name: "apply_patch", Args: string(data)})
	preview, err := job.Preview()
	must(t, err)
	p.mentions(preview.Diff(), "b/d/e/new\nnew file\n", "+one\n+two\n", "b/d/moved\nmoved from old\n", " x\n-y\n+z\n", "b/picture\nmoved from image\n", "b/gone\ndeleted file\n", "-bye\n")
	p.holds("a", "1\n2\n")

	if result := p.ok("apply_patch", patch); result.LinesAdded != 5 || result.LinesRemoved != 5 {
		t.Errorf("%+v", result)
	}
	p.holdsOnly(files{"a": "one\ntwo\n", "d/e/new": "n\n", "d/moved": "x\nz\n", "picture": "\x00\x01", "again": "second\n"})
}

func TestAPreviewedPatchIsNotAppliedToOtherContents(t *testing.T) {
	for between, want := range map[string]string{"a\n": "b\n", "a\nmore\n": "a\nmore\n"} {
		p := newProject(t, files{"f": "a\n"})
		data, _ := json.Marshal(patchOf("*** Update File: f", "-a", "+b"))
		job, _ := p.Prepare(chat.Call{Name: "apply_patch", Args: string(data)})
		preview, err := job.Preview()
		must(t, err)
		must(t, os.WriteFile(p.path("f"), []byte(between), 0o666))
		preview.Apply()
		p.holds("f", want)
	}
}

func TestChunks(t *testing.T) {
	const twice = "def f():\n    x\ndef g(a):\n    x\n"
	for name, c := range map[string]struct{ before, chunks, after string }{
		"first place":            {twice, "-    x\n+    y", "def f():\n    y\ndef g(a):\n    x\n"},
		"anchor":                 {twice, "@@ def g(a):\n-    x\n+    y", "def f():\n    x\ndef g(a):\n    y\n"},
		"start of an anchor":     {twice, "@@ def g\n-    x\n+    y", "def f():\n    x\ndef g(a):\n    y\n"},
		"anchor as context":      {twice, "@@ def g(a):\n def g(a):\n-    x", "def f():\n    x\ndef g(a):\n"},
		"anchor of two chunks":   {"c\n1\n2\n", "@@ c\n-1\n@@ c\n-2", "c\n"},
		"end of file":            {twice, "-    x\n+    y\n*** End of File", "def f():\n    x\ndef g(a):\n    y\n"},
		"addition at an anchor":  {"a\nb\n", "@@ a\n+n", "a\nn\nb\n"},
		"addition at the end":    {"a", "@@\n+n", "a\nn"},
		"empty file":             {"", "+n", "n\n"},
		"imagined last line":     {"a\n", "-a\n+b\n ", "b\n"},
		"exact beats loose":      {"a \na\n", "-a\n+b", "a \nb\n"},
		"trailing space":         {"a  \nb\t\n", " a\n-b\n+c", "a  \nc\n"},
		"indentation":            {"\tif a {\n\t\tb\n\t}\n", " if a {\n-\tb\n+\tc\n }", "\tif a {\n\t\tc\n\t}\n"},
		"kept line with no mark": {"    a\n    b\n", "    a\n+    n\n    b", "    a\n    n\n    b\n"},
		"typography":             {"“a” – b\u00a0c\nd\n", " \"a\" - b c\n-d", "“a” – b\u00a0c\n"},
		"CRLF":                   {"a\r\nb\r\né", " a\n-b\n+x\n+y", "a\r\nx\r\ny\r\né"},
		"CR":                     {"a\rb\r", " a\n-b\n+x", "a\rx\r"},
		"mixed ends":             {"a\nb\r\nc\r\n", " a\n-b\n+x", "a\nx\r\nc\r\n"},
		"BOM":                    {"\uFEFFa\n", "-a\n+é", "\uFEFFé\n"},
		"UTF-16":                 {utf16LE("a\r\nb\r\n"), "-b\n+é", utf16LE("a\r\né\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"f": c.before})
			p.ok("apply_patch", patchOf("*** Update File: f", c.chunks))
			p.holds("f", c.after)
		})
	}
}

func TestAPatchThatFailsChangesNothing(t *testing.T) {
	before := files{"ok": "1\n", "gone": "x\n", "f": "alpha beta\ngamma\nlast\n", "latin": "caf\xe9\n", "private": "p\n", ".iflowignore": "private*\n", "dir/x": ""}
	for bad, why := range map[string]string{
		"*** Update File: f\n-alpha betta\n+x":           "from line 1, is:\nalpha beta",
		"*** Update File: f\n@@ delta\n-gamma":           `no line begins with "delta"`,
		"*** Update File: f\n-last\n@@\n-gamma":          "chunk 2: its lines are at line 2",
		"*** Update File: f\n-gamma\n*** End of File":    "leave out *** End of File",
		"*** Update File: absent\n-x":                    "*** Add File",
		"*** Delete File: absent":                        "no such file",
		"*** Delete File: dir":                           "is a directory",
		"*** Update File: latin\n+x":                     "encoding",
		"*** Update File: f\n*** Move to: latin":         "latin exists",
		"*** Update File: f\n*** Move to: ../outside":    "outside the workspace",
		"*** Update File: f\n*** Move to: private2":      ".iflowignore",
		"*** Update File: private\n*** Move to: public":  ".iflowignore",
		"*** Delete File: private":                       ".iflowignore",
		"*** Delete File: absent\n*** Delete File: also": "also: no such file",
		// This one fails only when the files before it are in place.
		"*** Add File: clash\n*** Add File: clash/below": "clash: ",

		"*** Update File: f\n-alpha beta\n-gamma\n-last\n+# ... rest of it": "write that text out",
	} {
		p := newProject(t, before)
		p.fails("apply_patch", patchOf("*** Update File: ok", "-1", "+2", "*** Delete File: gone", "*** Add File: new/deep/file", "+n", bad), "no file was changed", why)
		p.holdsOnly(before)
	}
}

func TestRandomPatchesGiveTheirFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := newProject(t, nil)
	for range 200 {
		end := []string{"\n", "\r\n"}[random.IntN(2)]
		before, after, lines := "top"+end, "top"+end+"new"+end, []string{"*** Update File: f", " top", "+new"}
		for i := range random.IntN(30) {
			line := fmt.Sprint(strings.Repeat(" ", random.IntN(3)), "line ", i)
			switch random.IntN(4) {
			case 0:
				before, lines = before+line+end, append(lines, "-"+line)
			case 1:
				before, after, lines = before+line+end, after+line+end+"+"+end, append(lines, " "+line, "++")
			default:
				before, after, lines = before+line+end, after+line+end, append(lines, "@@")
			}
		}
		must(t, os.WriteFile(p.path("f"), []byte(before), 0o666))
		p.ok("apply_patch", patchOf(lines...))
		p.holds("f", after)
	}
}

func TestJSONInPlaceOfText(t *testing.T) {
	p := newProject(t, nil)
	p.ok("write_file", args{"file_path": "f", "content": json.RawMessage(`{"z":1.50,"a":[12345678901234567890123,{}]}`)})
	p.holds("f", "{\n  \"z\": 1.50,\n  \"a\": [\n    12345678901234567890123,\n    {}\n  ]\n}\n")
	p.ok("write_file", args{"file_path": "f", "content": []int{}})
	p.ok("replace", args{"file_path": "f", "old_string": []int{}, "new_string": []int{1}})
	p.holds("f", "[1]\n")
}
