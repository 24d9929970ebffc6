package text

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func jumble(r *rand.Rand, most int, parts ...string) string {
	var out strings.Builder
	for range 1 + r.IntN(most) {
		out.WriteString(parts[r.IntN(len(parts))])
	}
	return out.String()
}

// Whatever the line ends, the model gets what it asked for, and the bytes on
// either side of the piece stay as they were.
func TestReplaceTouchesOnlyThePiece(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		ends := [][]string{{"\n"}, {"\r\n"}, {"\r"}, {"\n", "\r\n"}}[r.IntN(4)]
		lines := func() string { return jumble(r, 6, append([]string{"a", "é", " "}, ends...)...) }
		head, piece, tail := lines(), "<"+lines()+">", lines()
		replacement := jumble(r, 6, "a", "<", ">", "\n", `\n`, "$1")

		before, err := Parse([]byte(head + piece + tail))
		if err != nil {
			t.Fatal(err)
		}
		after := before.Replace(before.Find(Plain(piece), replacement))
		if want := Plain(head) + replacement + Plain(tail); after.Text() != want {
			t.Fatalf("%q: got %q, want %q", before.content, after.Text(), want)
		}
		if !strings.HasPrefix(after.content, head) || !strings.HasSuffix(after.content, tail) {
			t.Fatalf("%q became %q", before.content, after.content)
		}
		if same := before.Rewrite(before.Text()); same.content != before.content {
			t.Fatalf("writing back %q gave %q", before.content, same.content)
		}
	}
}

func TestLooseMatchChangesOnlyWhatDiffers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	loose := 0
	for range 20_000 {
		lines := func(most int) string { return jumble(r, most, "a", "b", " ", "\t", "\n", "\n") }
		f, old := File{content: lines(12)}, lines(4)
		matches := f.Find(old, old)
		if got := f.Replace(matches).content; got != f.content {
			t.Fatalf("replacing %q by itself in %q gave %q", old, f.content, got)
		}
		if len(matches) > 0 && matches[0].Loose {
			loose++
		}
	}
	if loose < 100 {
		t.Errorf("only %d cases were loose", loose)
	}
}
