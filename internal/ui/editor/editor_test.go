package editor

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestNoImageIsShownHoweverTheTextIsCut(t *testing.T) {
	for text, want := range map[string]string{
		"![a](u)":                          "![a] (u)",
		"![a [b]\nc](u)":                   "![a [b]\nc] (u)",
		"!\x07[a]\x07(u)":                  "![a] (u)",
		"![a][b]\n\n> 1. [b\\[]: u":        "![a][b]\n\n> 1. [b\\[] : u",
		"<IMG src=u> <image src=u> <i>é":   "< IMG src=u> < image src=u> <i>é",
		"vec![1];\n\n[a link](u), 日本語":     "vec![1];\n\n[a link](u), 日本語",
		"for x in xs[1:]:\n\tfs[0](x) <im": "for x in xs[1:]:\n\tfs[0](x) <im",
	} {
		if got := defuse(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
		var d defuser
		var got strings.Builder
		for _, b := range []byte(text + "\n") {
			got.WriteString(d.next(string([]byte{b})))
		}
		if got.String() != want+"\n" {
			t.Errorf("%q, a byte at a time, gave %q", text, got.String())
		}
	}
}

func TestNoLineEndsAFence(t *testing.T) {
	if got := fenced("sh", "a\n````\nb\n"); got != "`````sh\na\n````\nb\n`````" {
		t.Errorf("got %q", got)
	}
}

func TestReadDiff(t *testing.T) {
	hunks, notes := readDiff(`diff --git a/a b/c b/a b/c
--- a/a b/c
+++ b/a b/c
@@ -1,2 +1,2 @@
 same
--- old
+++ new
@@ -9 +10 @@
-end
\ No newline at end of file
+end
diff --git a/gone b/gone
deleted file
diff --git a/new b/new
new file
--- a/new
+++ b/new
@@ -0,0 +1 @@
+deleted file
`, true)
	var got []string
	for _, h := range hunks {
		got = append(got, fmt.Sprintf("%s:%d %v %q %q", h.name, h.line, h.created, h.old, h.new))
	}
	want := `a b/c:1 false "same\n-- old\n" "same\n++ new\n"|a b/c:10 false "end" "end\n"|new:1 true "" "deleted file\n"|gone: deleted file`
	if got := strings.Join(append(got, notes...), "|"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFileOf(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the paths are Unix's")
	}
	for uri, want := range map[string]string{
		"file:///p/a%20b.go#L1:2": "/p/a b.go|#L1:2", "file:///p/a.go?symbol=f#L3": "/p/a.go|#L3", "file://localhost/p/../.env": "/.env|",
		"file:/p/100%.txt": "/p/100%.txt|", "FILE:///p/.env": "/p/.env|", "/p/.env": "/p/.env|", "https://example.test/.env": "|",
	} {
		if path, part := fileOf(uri); filepath.ToSlash(path)+"|"+part != want {
			t.Errorf("%s gave %q and %q", uri, path, part)
		}
	}
}

func TestALoadedCallThatDidNotFinishHasFailed(t *testing.T) {
	for result, failed := range map[string]bool{
		"The call did not run, because the user has sent a message meanwhile.": true, "The agent general was stopped: it took more than 1m0s.": true,
		"The agent loop is in agent.go.": false,
	} {
		if got := failureIn(result) != ""; got != failed {
			t.Errorf("%q has failed: %t", result, got)
		}
	}
}
