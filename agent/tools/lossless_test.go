package tools_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

func TestWhatWasClippedIsNotWrittenBack(t *testing.T) {
	var data, rows strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&data, "%d,", i)
		fmt.Fprintf(&rows, "row %d\n", i)
	}
	notebook := "{\n\"image\": \"" + data.String() + "\",\n\"title\": \"old\"\n}\n"
	note := regexp.MustCompile(`\[.*\]`)
	p := newProject(t, files{"notebook": notebook, "rows": rows.String()})

	seen := strings.Replace(p.ok("read_file", args{"file_path": "notebook"}).Text, "old", "new", 1)
	p.fails("write_file", args{"file_path": "notebook", "content": seen}, "line 2 is longer than read_file shows")
	p.fails("write_file", args{"file_path": "notebook", "content": note.ReplaceAllString(seen, `",`)}, "its end would be lost")
	p.fails("write_file", args{"file_path": "copy", "content": seen}, "what you were not shown")
	p.fails("replace", args{"file_path": "notebook", "old_string": "old", "new_string": "[12 bytes omitted; to see them]"}, "what you were not shown")
	p.fails("apply_patch", args{"input": "*** Begin Patch\n*** Add File: copy\n+a[… 7 characters cut]\n*** End Patch"}, "what you were not shown")
	page := p.ok("read_file", args{"file_path": "rows"}).Text
	p.fails("write_file", args{"file_path": "rows", "content": page}, "what you were not shown")
	p.fails("write_file", args{"file_path": "rows", "content": "title\n" + note.ReplaceAllString(page, "")}, "the rest would be lost")
	p.holds("notebook", notebook)
	p.holds("rows", rows.String())

	p.gives("read_file", args{"file_path": "notebook", "start_line": 2, "end_line": 2},
		"\"image\": \""+data.String()+"\",\n[Lines 2-2 of 4. For more, call read_file with start_line 3.]")
	p.ok("replace", args{"file_path": "notebook", "old_string": "2999,", "new_string": "end"})
	p.ok("write_file", args{"file_path": "notebook", "content": strings.Replace(notebook, "2999,", "end", 1) + "more\n"})
	p.ok("write_file", args{"file_path": "notebook", "content": "{}\n"})
	p.ok("write_file", args{"file_path": "rows", "content": "row 1\n"})
}

func TestEncodingIsNamedAndNeverGuessed(t *testing.T) {
	const hello, world = "\xc4\xe3\xba\xc3", "\xca\xc0\xbd\xe7" // 你好 and 世界 in GBK
	p := newProject(t, files{"a": hello + "\r\n"})
	p.fails("read_file", args{"file_path": "a"}, "parameter encoding")
	p.fails("replace", args{"file_path": "a", "old_string": "你好", "new_string": "世界"}, "parameter encoding")
	p.fails("read_file", args{"file_path": "a", "encoding": "chinese-ish"}, `encoding: "chinese-ish" is not known`)
	p.gives("read_file", args{"file_path": "a", "encoding": "GBK"}, "你好\n")

	p.fails("replace", args{"file_path": "a", "old_string": "你好", "new_string": "😀", "encoding": "gbk"}, "its encoding has no '😀'")
	p.ok("replace", args{"file_path": "a", "old_string": "你好", "new_string": "世界", "encoding": "gbk"})
	p.holds("a", world+"\r\n")
	p.ok("apply_patch", args{"input": "*** Begin Patch\n*** Update File: a\n-世界\n+你好\n*** End Patch", "encoding": "gbk"})
	p.holds("a", hello+"\r\n")
	p.ok("write_file", args{"file_path": "b", "content": "é", "encoding": "latin1"})
	p.holds("b", "\xe9")
	p.fails("replace", args{"file_path": "b", "old_string": "x", "new_string": "y", "encoding": "shift_jis"}, "not text in the encoding shift_jis")
}

func TestAPDFIsADocument(t *testing.T) {
	const pdf = "%PDF-1.4\n1 0 obj\n<<>>\nendobj\n"
	p := newProject(t, files{"a.pdf": pdf})
	if got := p.ok("read_file", args{"file_path": "a.pdf"}).Images; len(got) != 1 || got[0].MediaType != chat.PDF || string(got[0].Data) != pdf {
		t.Errorf("got %v", got)
	}
}
