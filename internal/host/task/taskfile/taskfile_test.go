package taskfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"iflow/internal/shared/paths"
)

func TestEveryWayToSaveAFileReadsTheSame(t *testing.T) {
	base := paths.Real(t.TempDir())
	if err := os.Mkdir(filepath.Join(base, "sub"), 0o700); err != nil {
		t.Fatal(err)
	}
	const text = `{"name": "a", "prompt": "größer\nzwei", "dir": "."}` + "\n \n" + `{"name": "b", "prompt": "p", "dir": "sub"}` + "\n"
	want := []Task{{"a", "größer\nzwei", "", 1}, {"b", "p", filepath.Join(base, "sub"), 3}}
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "{", "\uFEFF{"), little, big} {
		if got, err := (File{Base: base}).Read(strings.NewReader(saved)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", saved, got, err)
		}
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		`{"name": "b", "prompt": "p"`:                   "does not end",
		`{"name": "b", "prompt": "p"},`:                 "something follows",
		`{name: "b"}`:                                   "invalid character",
		`["b", "p"]`:                                    "not a JSON object",
		`{"prompt": "p"}`:                               `no "name"`,
		`{"name": "b", "prompt": " "}`:                  `no "prompt"`,
		`{"name": 7, "prompt": "p"}`:                    `"name" must be a string`,
		`{"name": "b", "promt": "p"}`:                   `unknown field "promt"`,
		`{"name": "A", "prompt": "p"}`:                  "on line 1 too",
		`{"name": "../b", "prompt": "p"}`:               "bad name",
		`{"name": "-b", "prompt": "p"}`:                 "bad name",
		`{"name": "NUL", "prompt": "p"}`:                "bad name",
		`{"name": "b", "prompt": "p", "dir": "nosuch"}`: "is not a folder",
		"{\"name\": \"b\", \"prompt\": \"gr\xf6\"}":     "not UTF-8",
		strings.Repeat("x", maxLine+1):                  "over the limit",
	} {
		tasks, err := File{Base: t.TempDir()}.Read(strings.NewReader(`{"name": "a", "prompt": "p"}` + "\n\n" + line))
		if !errors.Is(err, ErrInvalid) || tasks != nil || !strings.Contains(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q gave %v, want line 3 and %q", line, err, want)
		}
	}
	if _, err := (File{}).Read(strings.NewReader("\n")); !errors.Is(err, ErrInvalid) {
		t.Errorf("an empty file gave %v", err)
	}
}

func TestShards(t *testing.T) {
	tasks := []Task{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	for text, want := range map[string]string{"": "abc", "0/1": "abc", "0/2": "ac", "1/2": "b", "3/4": ""} {
		shard, err := ParseShard(text)
		got := ""
		for _, task := range shard.Of(tasks) {
			got += task.Name
		}
		if err != nil || got != want {
			t.Errorf("%q has %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"2/2", "-1/2", "1", "0/0", "/2", "a/b"} {
		if _, err := ParseShard(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
