package screen

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"iflow/internal/shared/link"
	"iflow/internal/ui/terminal/render"
)

func TestNoOutputBreaksThePane(t *testing.T) {
	numbers := []string{"", "0", "1", "2", "5", "6", "7", "69", "999", "1049", "2000000000", "99999999999"}
	texts := []string{"text", "中文", "\xb8", "\xe4", "👍🏽", "\u0301", "\n", "\r", "\t", "\b", "\x1bM", "\x1bD", "\x1bH", "\x1b7", "\x1b8", "\x1bc", "\x1b[?69h", "\x1b[?6h"}
	theme, _ := render.NewTheme("", true)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		size := func() link.Size {
			return link.Size{Cols: uint16(2 + random.IntN(20)), Rows: uint16(2 + random.IntN(8))}
		}
		p := new(pane)
		p.open(size())
		in := p.input()
		for range 300 {
			fmt.Fprintf(p, "%s\x1b[%s%s;%s%c", pick(texts), pick([]string{"", "", "", "?"}), pick(numbers), pick(numbers), '@'+random.IntN(63))
			if random.IntN(40) == 0 {
				p.resize(size())
				p.view(theme)
			}
		}
		_, _ = io.WriteString(p, "\x1bcok")
		if lines := p.close(); !strings.Contains(lines[len(lines)-1], "ok") {
			t.Fatalf("seed %d: the pane ends in %q", seed, lines[len(lines)-1])
		}
		in.Close()
	}
}

func TestMarginsEndWithThePane(t *testing.T) {
	p := new(pane)
	p.open(link.Size{Cols: 20, Rows: 5})
	if _, err := p.Write([]byte("\x1b[1;999r\x1b[999;1H\n\x1b[5Mok")); err != nil || p.rows(0)[4] != "ok" {
		t.Errorf("got %q, %v", p.rows(0), err)
	}
}

func TestTheModelGetsLongLinesWhole(t *testing.T) {
	for written, want := range map[string]string{
		"internal/ui/\x1b[31mterminal\x1b[m/pane.go:12\r\nnext": "internal/ui/terminal/pane.go:12\nnext",
		"==========\r\nas wide as the pane":                     "==========\nas wide as the pane",
		"a blank   at the edge":                                 "a blank   at the edge",
		"中文中文中文中文":                                              "中文中文中文中文",
		"a中文中文中文中文":                                             "a中文中文中文中文",
		"中文中文中a文\x1b]0;标题\a中文中文\r\n中":                           "中文中文中a文中文中文\n中",
		"10%\r100%\r\n\r\ndone":                                 "100%\n\ndone",
	} {
		for _, piece := range []int{1, 4, len(written)} {
			p := new(pane)
			p.open(link.Size{Cols: 10, Rows: 2})
			for data := range slices.Chunk([]byte(written), piece) {
				if _, err := p.Write(data); err != nil {
					t.Fatal(err)
				}
			}
			if got := p.text(p.close()); got != want {
				t.Errorf("in pieces of %d: got %q, want %q", piece, got, want)
			}
		}
	}
}

func TestKeysReachTheCommandPastAQuestion(t *testing.T) {
	onScreen(t, Look{}, func(f *fixture) {
		go f.InPane(func(_ link.Size, stdio link.Stdio) error { //nolint:errcheck // it is the screen that tells
			word := make([]byte, 6)
			_, err := io.ReadFull(stdio.In, word)
			f.Print(Note("it read " + string(word)))
			return err
		})
		f.wait(moment)
		f.ask(approval("ls"))
		f.types("sec", "ret")
		f.wait(time.Second)
		f.shows("it read secret")
	})
}

func TestAPaneSaysThatItHasDroppedLines(t *testing.T) {
	for count, dropped := range map[int]bool{paneHistory / 2: false, 2 * paneHistory: true} {
		var p pane
		p.open(link.Size{Cols: 20, Rows: 5})
		_, _ = p.Write([]byte(strings.Repeat("a\r\n", count)))
		if first := p.close()[0]; strings.Contains(first, "left out") != dropped {
			t.Errorf("%d lines begin with %q", count, first)
		}
	}
}
