// Picture takes the README's picture. It builds iflow, has it work on the demo's
// project in tmux with the scripted model, and draws the screen as SVG. It needs Linux.
//
//	go run ./hack/picture > docs/terminal.svg
//	go run ./hack/picture -light -cols 160 -rows 50 > wide.svg
package main

import (
	"cmp"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/txtar"

	"iflow/hack/sample"
	"iflow/hack/scripted"
	"iflow/hack/tmux"
)

func main() {
	cols, rows := flag.Int("cols", 88, "the window's width"), flag.Int("rows", 36, "the window's height")
	light := flag.Bool("light", false, "use a light background")
	flag.Parse()
	colours := scheme{paper: "#15181e", ink: "#d8dee9"}
	if *light {
		colours = scheme{paper: "#ffffff", ink: "#24292f"}
	}
	screen, err := capture(&tmux.Window{Cols: *cols, Rows: *rows, Background: colours.paper})
	if err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
	fmt.Print(draw(screen, *cols, *rows, colours))
}

// capture returns the screen at the moment when the edit waits for approval.
func capture(window *tmux.Window) (string, error) {
	dir, err := os.MkdirTemp("", "iflow-picture-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	iflow, home := filepath.Join(dir, "iflow"), filepath.Join(dir, "home")
	window.Socket, window.Dir = filepath.Join(dir, "tmux.sock"), filepath.Join(home, "stats")
	for _, argv := range [][]string{{"go", "build", "-o", iflow, "iflow/cmd/iflow"}, {"git", "init", "-q", "-b", "main", window.Dir}} {
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", argv[0], err, out)
		}
	}
	if err := txtar.Write(sample.Files(), window.Dir); err != nil {
		return "", err
	}
	server := httptest.NewServer(scripted.New(sample.Repair()...))
	defer server.Close()
	window.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GEMINI_CLI_TRUST_WORKSPACE=true",
		"IFLOW_BASE_URL=" + server.URL, "IFLOW_MODEL_NAME=" + scripted.Model, "IFLOW_HIDE_TIPS=true"}

	// Without TMUX and its TERM, iflow takes the terminal's word for its colours.
	if err := window.Open("-u", "TMUX", "TERM=xterm-256color", "COLORTERM=truecolor", iflow, "--sandbox=native", "-i", sample.Prompt); err != nil {
		return "", err
	}
	defer window.Close()
	if err := window.Await(`(?s)Allow this command.*Enter answers`); err != nil {
		return "", err
	}
	if err := cmp.Or(window.Press("Enter"), window.Await(`(?s)Allow this edit.*Enter answers`)); err != nil {
		return "", err
	}
	return window.Styled()
}
