package tools_test

import (
	"os/exec"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

func goDistribution(b *testing.B) project {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	return openProject(b, chat.Setting{Dir: strings.TrimSpace(string(out))})
}

// BenchmarkGrep searches the Go distribution for things too rare to end the
// search early, beside ripgrep if that is installed.
func BenchmarkGrep(b *testing.B) {
	p := goDistribution(b)
	for _, c := range []struct{ name, pattern string }{
		{"word", "ErrDeadlineExceeded"},
		{"regexp", `func \(\w+ \*Server\) \w+`},
		{"alternatives", "mmapFixed|sigaltstack|zipinsecurepath"},
		{"no-literal", `[a-z]{30}\d`},
	} {
		b.Run(c.name+"/iflow", func(b *testing.B) {
			for b.Loop() {
				p.ok("grep_search", args{"pattern": c.pattern, "total_max_matches": 5000})
			}
		})
		b.Run(c.name+"/ripgrep", func(b *testing.B) {
			if _, err := exec.LookPath("rg"); err != nil {
				b.Skip("ripgrep is not installed")
			}
			for b.Loop() {
				if out, err := exec.Command("rg", "--hidden", "-in", c.pattern, p.dir).Output(); err != nil && len(out) > 0 {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkGlob(b *testing.B) {
	p := goDistribution(b)
	for b.Loop() {
		p.ok("glob", args{"pattern": "**/*_test.go"})
	}
}

func BenchmarkShell(b *testing.B) {
	b.Run("iflow", func(b *testing.B) {
		p := newProject(b, nil)
		for b.Loop() {
			p.ok("run_shell_command", args{"command": "true"})
		}
	})
	b.Run("bash", func(b *testing.B) {
		for b.Loop() {
			must(b, exec.Command("bash", "-c", "true").Run())
		}
	})
}
