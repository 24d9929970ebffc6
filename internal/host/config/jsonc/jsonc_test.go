package jsonc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tailscale/hujson"
)

func set(t *testing.T, text, key string) (string, bool) {
	doc, err := Parse("f", []byte(text))
	if err != nil {
		return "", false
	}
	doc.Set(strings.Split(key, "."), hujson.Int(7))
	edited := doc.root.Pack()
	if _, err := Parse("f", edited); err != nil && !strings.Contains(err.Error(), "more than") {
		t.Fatalf("%q became %q: %v", text, edited, err)
	}
	return string(edited), true
}

var edits = []struct{ before, key, after string }{
	{"", "a.b", "{\n  \"a\": {\n    \"b\": 7\n  }\n}\n"},
	{"{\n\t\"a\": /* old */ 1, // why\n}\n", "a", "{\n\t\"a\": /* old */ 7, // why\n}\n"},
	{"{\n\t\"a\": 1 // why\n}\n", "b", "{\n\t\"a\": 1, // why\n\t\"b\": 7\n}\n"},
	{"{\r\n    \"a\": 1,\r\n}\r\n", "b.c", "{\r\n    \"a\": 1,\r\n    \"b\": {\r\n        \"c\": 7\r\n    },\r\n}\r\n"},
	{"{\"a\": true}\n", "a.b", "{\"a\": true, \"a.b\": 7}\n"},
	{"{\n  // none yet\n}\n", "a", "{\n  // none yet\n  \"a\": 7\n}\n"},
}

func TestSetKeepsTheRest(t *testing.T) {
	for _, tt := range edits {
		if got, _ := set(t, tt.before, tt.key); got != tt.after {
			t.Errorf("%q: got %q, want %q", tt.before, got, tt.after)
		}
	}
}

func FuzzSet(f *testing.F) {
	for _, tt := range edits {
		f.Add(tt.before)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once, ok := set(t, text, "a.b"); ok {
			if twice, _ := set(t, once, "a.b"); twice != once {
				t.Errorf("%q became %q, then %q", text, once, twice)
			}
		}
	})
}

func TestEditsTakeTurns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.json")
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := Edit(path, func(d *Document) error { d.Set([]string{fmt.Sprint(i)}, hujson.Bool(true)); return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if text, _ := os.ReadFile(path); strings.Count(string(text), "true") != 8 {
		t.Errorf("edits were lost:\n%s", text)
	}
}

func TestRemoveKeepsTheRest(t *testing.T) {
	for text, want := range map[string]string{
		`{"x": 1}`:                 `{}`,
		`{"x": 1, "a": 2}`:         `{"a": 2}`,
		`{"a": 2, "x": 1, "b": 3}`: `{"a": 2, "b": 3}`,
		"{\n  \"a\": 2, // of a\n  \"x\": 1 // of x\n}":             "{\n  \"a\": 2 // of a\n}",
		"{\r\n  \"x\": 1, // of x\r\n  // of a\r\n  \"a\": 2,\r\n}": "{\r\n  // of a\r\n  \"a\": 2,\r\n}",
		"{\"a\": 2, // of a\n\"x\": 1}":                             "{\"a\": 2 // of a\n}",
		"{\"x\": 1, /* two\nlines */ \"a\": 2}":                     "{/* two\nlines */ \"a\": 2}",
	} {
		doc, err := Parse("file", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if Remove(doc.Root(), Member(doc.Root(), "x")); string(doc.Bytes()) != want+"\n" {
			t.Errorf("%q became %q, want %q", text, doc.Bytes(), want)
		}
	}
}
