package tools_test

import (
	"strings"
	"testing"
	"unicode/utf16"
)

func utf16LE(s string) string {
	data := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(s)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func swap(name, old, replacement string) args {
	return args{"file_path": name, "old_string": old, "new_string": replacement}
}

func TestEditsKeepTheFormOfAFile(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"LF":           {"a\nb\nc\né", "a\nb\nx\ny\né"},
		"CRLF":         {"a\r\nb\r\nc\r\né", "a\r\nb\r\nx\r\ny\r\né"},
		"CR":           {"a\rb\rc\ré", "a\rb\rx\ry\ré"},
		"mixed":        {"a\r\nb\nc\r\né", "a\r\nb\nx\r\ny\r\né"},
		"BOM and CRLF": {"\uFEFFa\r\nb\r\nc\r\né", "\uFEFFa\r\nb\r\nx\r\ny\r\né"},
		"UTF-16LE":     {utf16LE("a\r\nb\r\nc\r\né"), utf16LE("a\r\nb\r\nx\r\ny\r\né")},
		"UTF-16BE":     {"\xfe\xff\x00a\x00\n\x00b\x00\n\x00c\x00\n\x00\xe9", "\xfe\xff\x00a\x00\n\x00b\x00\n\x00x\x00\n\x00y\x00\n\x00\xe9"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"replaced": c.before, "rewritten": c.before})
			p.gives("read_file", args{"file_path": "replaced"}, "a\nb\nc\né")
			result := p.ok("replace", swap("replaced", "a\nb\nc\n", "a\nb\nx\ny\n"))
			p.holds("replaced", c.after)
			if result.LinesAdded != 2 || result.LinesRemoved != 1 {
				t.Errorf("%+v", result)
			}
			p.ok("write_file", args{"file_path": "rewritten", "content": "a\nb\nx\ny\né"})
			p.holds("rewritten", c.after)
		})
	}
}

func TestEditsRefuseWhatTheyCouldCorrupt(t *testing.T) {
	for name, content := range map[string]string{
		"Latin-1":          "a caf\xe9\n",
		"Shift JIS":        "a \x93\xfa\x96\x7b\n",
		"UTF-32LE":         "\xff\xfe\x00\x00a\x00\x00\x00",
		"UTF-32BE":         "\x00\x00\xfe\xff\x00\x00\x00a",
		"UTF-16, no mark":  "a\x00b\x00",
		"UTF-16, unpaired": "\xff\xfea\x00\x00\xd8b\x00",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"f": content})
			p.fails("replace", swap("f", "a", "b"), "f was not changed", "encoding")
			p.fails("write_file", args{"file_path": "f", "content": "b"}, "f was not changed")
			p.holds("f", content)
		})
	}
}

func TestBackslashesAreLiteral(t *testing.T) {
	const source = `printf("a\n\t\"b\" \\ \u00e9"); \newcommand{\theta} $1 ${x} &`
	p := newProject(t, files{"replaced": "[x]"})
	p.ok("replace", swap("replaced", "x", source))
	p.holds("replaced", "["+source+"]")
	p.ok("write_file", args{"file_path": "new/dir/written", "content": source})
	p.holds("new/dir/written", source)
}

func TestReplaceCountsOccurrences(t *testing.T) {
	p := newProject(t, files{"f": "a\nb\na\n"})
	call := swap("f", "a", "x")
	p.fails("replace", call, "2 occurrences (at line 1, 3)", "allow_multiple")
	call["expected_replacements"] = 3
	p.fails("replace", call, "expected_replacements is 3")
	p.holds("f", "a\nb\na\n")
	call["expected_replacements"] = "2"
	p.gives("replace", call, "f: replaced 2 occurrences (at line 1, 3). Lines 1-2 are now:\nx\nb\n")
	p.ok("replace", args{"file_path": "f", "old_string": "x", "new_string": "xx", "allow_multiple": true})
	p.holds("f", "xx\nb\nxx\n")
}

func TestReplaceShowsTheNearestText(t *testing.T) {
	const source = "package p\n\nfunc sum(a, b int) int {\n\treturn a - b\n}\n"
	p := newProject(t, files{"f": source})
	p.fails("replace", swap("f", "func sum(x, b int) int {\n\treturn a - b", "-"), "from line 3, is:\nfunc sum(a, b int) int {\n\treturn a - b\n")
	p.fails("replace", swap("f", "nothing like it", "-"), "read the file again")
	p.holds("f", source)
}

func TestReplaceForgivesIndentation(t *testing.T) {
	p := newProject(t, files{"f": "{\n\tif a { \n\t\tb()\n\t}\n}\n"})
	p.fails("replace", swap("f", "  if a {\n    b()", "  if a {\n      deeper()"), "not in it")
	result := p.ok("replace", swap("f", "  if a {\n    b()", "  if a {\n    c()\n    b()"))
	p.mentions(result.Text, "whitespace")
	p.holds("f", "{\n\tif a { \n\t\tc()\n\t\tb()\n\t}\n}\n")
}

func TestReplaceCreatesOnlyWhenAskedTo(t *testing.T) {
	p := newProject(t, nil)
	p.fails("replace", swap("f", "a", "b"), "no such file")
	p.gives("replace", swap("f", "", "a\n"), "f: created with 1 line.")
	p.fails("replace", swap("f", "", "b\n"), "exists")
	p.holds("f", "a\n")
	p.ok("write_file", args{"file_path": "empty", "content": ""})
	p.holds("empty", "")
}

func TestPlaceholdersDoNotReplaceCode(t *testing.T) {
	const source = "func a() {}\nfunc b() { return a long body that would be lost }\n"
	p := newProject(t, files{"f": source})
	for _, line := range []string{"// ... rest of the code ...", "  # ... existing code", "(rest of methods ...)", "<!-- … unchanged rows -->"} {
		p.fails("write_file", args{"file_path": "f", "content": "func a() {}\n" + line + "\n"}, "write that text out")
		p.fails("replace", swap("f", source, line), "write that text out")
	}
	p.holds("f", source)
	p.ok("write_file", args{"file_path": "f", "content": "// rest of the code is in b.go\nf(...rest)\n"})
	p.ok("write_file", args{"file_path": "new", "content": "// ... rest of the code ...\n"})
}

func TestAMissingFileIsAnsweredWithTheNearest(t *testing.T) {
	p := newProject(t, files{"src/config.go": "a", "config_test.go": "a", "a": "", "b": "", "c": "", "d": "", "old/config.go": "a", ".iflowignore": "old"})
	const want = "no such file or directory. The files with the nearest names are:\nsrc/config.go\nconfig_test.go\n"
	p.fails("replace", swap("Config.go", "a", "b"), want)
	p.fails("read_file", args{"file_path": "Config.go"}, want)
}

func TestReplaceShowsWhatItProduced(t *testing.T) {
	p := newProject(t, files{"f": "1\n2\n3\n4\n5\n", "g": "1"})
	p.gives("replace", swap("f", "3", "x\ny"), "f: replaced 1 occurrence (at line 3). Lines 2-5 are now:\n2\nx\ny\n4\n")
	p.gives("replace", swap("f", "x\ny\n", ""), "f: replaced 1 occurrence (at line 3). Lines 2-3 are now:\n2\n4\n")
	p.gives("replace", swap("f", "1", strings.Repeat("z\n", 99)), "f: replaced 1 occurrence (at line 1). Lines 1-12 are now:\n"+strings.Repeat("z\n", 12))
	p.gives("replace", swap("g", "1", ""), "g: replaced 1 occurrence (at line 1).")
}

func TestARepeatedReplaceSaysSo(t *testing.T) {
	p := newProject(t, files{"f": "a < b\nsort()\n"})
	for _, call := range []args{swap("f", "a < b", "a > b"), swap("f", "sort()", "sort()\nprint()")} {
		p.ok("replace", call)
		p.fails("replace", call, "already")
	}
	p.holds("f", "a > b\nsort()\nprint()\n")
	p.ok("replace", swap("f", "sort()\nprint()", "sort()\nprint()\nprint()"))
	p.ok("replace", swap("f", "a > b", "print()"))
	p.holds("f", "print()\nsort()\nprint()\nprint()\n")
}
