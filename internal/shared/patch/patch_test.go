package patch

import (
	"reflect"
	"strings"
	"testing"
)

const sample = `*** Begin Patch
*** Add File: new file.txt
+one

+*** End Patch
*** Update File: a.py
*** Move to: b.py
@@ class A:
@@     def f():
 *** Delete File: only text
-old
+new
@@ -7,2 +7,2 @@ def g():

-x
*** End of File

*** Delete File: gone
*** End Patch`

func TestParse(t *testing.T) {
	want := []File{
		{Op: Add, Path: "new file.txt", Chunks: []Chunk{{Lines: []string{"+one", "+", "+*** End Patch"}}}},
		{Op: Update, Path: "a.py", MoveTo: "b.py", Chunks: []Chunk{
			{Anchors: []string{"class A:", "    def f():"}, Lines: []string{" *** Delete File: only text", "-old", "+new"}},
			{Anchors: []string{"def g():"}, Lines: []string{"-x"}, AtEnd: true}}},
		{Op: Delete, Path: "gone"},
	}
	for _, text := range []string{sample, strings.ReplaceAll(sample, "\n", "\r\n"), "```diff\n" + sample + "\n```\n", "apply_patch <<'EOF'\n" + sample + "\nEOF"} {
		files, err := Parse(text)
		for i := range files {
			files[i].Source = ""
		}
		if err != nil || !reflect.DeepEqual(files, want) {
			t.Errorf("%q:\n got %+v, %v\nwant %+v", text, files, err, want)
		}
	}
}

func TestErrorsSayWhatToMend(t *testing.T) {
	wrap := func(body string) string { return begin + "\n" + body + "\n" + end }
	for text, want := range map[string]string{
		"":                                     "the first line must be",
		"--- a/x\n+++ b/x":                     "the first line must be",
		begin + "\n*** Add File: a\n+cut o":    "the last line must be",
		wrap(""):                               "names no file",
		wrap("*** Add File: "):                 "line 2 is",
		wrap("*** Add File: a\nbare"):          `line 3 is "bare", but each line of a new file begins with +`,
		wrap("*** Update File: a\n@@\nbare"):   `line 4 is "bare", but each line of an update`,
		wrap("*** Update File: a\n@@\n same"):  "changes nothing",
		wrap("*** Delete File: a\n-x"):         "a file begins with",
		wrap("*** Add File: a\n*** Move to:b"): "a file begins with",
		wrap(strings.Repeat("*** Delete File: a\n", MaxFiles+1)): "split it",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

// A policy sees each file's Source on its own, so that must mean what it did in the patch.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(begin + "\n*** Update File: a\n*** Move to: b\n" + end)
	f.Fuzz(func(t *testing.T, text string) {
		files, _ := Parse(text)
		for _, file := range files {
			if file.Path == "" || strings.Contains(file.Path+file.MoveTo, "\n") {
				t.Fatalf("the paths of %+v", file)
			}
			again, err := Parse(strings.ReplaceAll(begin+"\n"+file.Source+"\n"+end, "\n", "\r\n"))
			if err != nil || !reflect.DeepEqual(again, []File{file}) {
				t.Fatalf("%+v reads back as %+v, %v", file, again, err)
			}
		}
	})
}
