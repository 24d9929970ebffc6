package tools_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

func TestReadFileRanges(t *testing.T) {
	p := newProject(t, files{"f": "1\n2\n3\n4\n", "empty": ""})
	const middle = "2\n3\n[Lines 2-3 of 4. For more, call read_file with start_line 4.]"
	p.gives("read_file", args{"file_path": "f", "start_line": 2, "end_line": 3}, middle)
	p.gives("read_file", args{"absolute_path": p.path("f"), "offset": 1, "limit": "2"}, middle)
	p.gives("read_file", args{"file_path": "f", "start_line": 4, "end_line": 99}, "4\n[Lines 4-4 of 4.]")
	p.gives("read_file", args{"file_path": "empty"}, "[The file is empty.]")
	p.fails("read_file", args{"file_path": "f", "start_line": 5}, "f: has only 4 lines")
	p.fails("read_file", args{"file_path": "nosuch"}, "nosuch: ", "nearest names")
	p.fails("read_file", args{"file_path": "."}, "list_directory")
}

func TestReadFileLimits(t *testing.T) {
	p := newProject(t, files{
		"long": strings.Repeat("x\n", 2500), "wide": strings.Repeat("é", 2001) + "\nnext\n",
		"heavy": strings.Repeat(strings.Repeat("x", 1023)+"\n", 200), "huge": "", "latin": "caf\xe9",
	})
	must(t, os.Truncate(p.path("huge"), 21<<20))
	p.mentions(p.ok("read_file", args{"file_path": "long"}).Text, "Lines 1-2000 of 2500")
	p.mentions(p.ok("read_file", args{"file_path": "heavy"}).Text, "Lines 1-128 of 200")
	p.mentions(p.ok("read_file", args{"file_path": "latin", "encoding": "utf-8"}).Text, "caf\uFFFD", "not valid UTF-8")
	p.gives("read_file", args{"file_path": "wide"}, strings.Repeat("é", 2000)+"[… 1 character cut; read this line alone to see more]\nnext\n")
	p.fails("read_file", args{"file_path": "huge"}, "too large")
}

func TestImages(t *testing.T) {
	p := newProject(t, files{"pic": png, "big": png + strings.Repeat("x", 5<<20), "fake.png": "\x00\x01", "note": "hi"})
	images := p.ok("read_file", args{"file_path": "pic"}).Images
	if len(images) != 1 || images[0].MediaType != "image/png" || string(images[0].Data) != png {
		t.Errorf("%+v", images)
	}
	p.fails("read_file", args{"file_path": "big"}, "scale it down")
	p.fails("read_file", args{"file_path": "fake.png"}, "binary data")
	for pattern, want := range map[string]int{"pic": 1, "p*": 0} {
		if got := len(p.ok("read_many_files", args{"include": []string{pattern, "note"}}).Images); got != want {
			t.Errorf("%s gave %d images", pattern, got)
		}
	}
}

func TestReadManyFiles(t *testing.T) {
	p := newProject(t, files{"a.go": "A\n", "d/b.go": "B", "d/e/c.go": "C", "d/node_modules/m.go": "M", "[id].ts": "I"})
	const a, b, c = "--- a.go ---\nA\n", "--- d/b.go ---\nB\n", "--- d/e/c.go ---\nC\n"
	p.gives("read_many_files", args{"include": []string{"d/b.go", "**/*.go"}}, b+a+c)
	p.gives("read_many_files", args{"paths": "d"}, b+c)
	p.gives("read_many_files", args{"include": "d", "recursive": false}, b)
	p.gives("read_many_files", args{"include": "d", "exclude": "d/e/**"}, b)
	p.gives("read_many_files", args{"include": "**/m.go", "useDefaultExcludes": false}, "--- d/node_modules/m.go ---\nM\n")
	p.gives("read_many_files", args{"include": "[id].ts"}, "--- [id].ts ---\nI\n")
	p.mentions(p.ok("read_many_files", args{"include": []string{"a.go", "z.go"}}).Text, a, "z.go: matches no file")
	p.fails("read_many_files", args{"include": "z.go"}, "no file was read")
}

func TestReadManyFilesNamesWhatDoesNotFit(t *testing.T) {
	contents := files{}
	for i := range 4 {
		contents[fmt.Sprint(i)] = strings.Repeat(strings.Repeat("x", 999)+"\n", 90)
	}
	p := newProject(t, contents)
	p.mentions(p.ok("read_many_files", args{"include": "*"}).Text, "--- 1 ---", "2: no room", "3: no room")
}
