package policy

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"iflow/internal/shared/words"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// constructs each run the command that takes the place of %s. With %q it is quoted first.
var constructs = []string{
	"git status && %s", "%s || echo no", "echo a; %s", "echo a\n%s", "echo a | %s", "%s |& echo", "echo a & %s", "( %s )", "{ %s; }",
	"echo $( %s )", `echo "a $( %s )"`, "echo <( %s )", "echo ${x:-$( %s )}", "echo <<< $( %s )", "echo >/dev/null$( %s )",
	"x=$( %s )", "x=( $( %s ) )", "export x=$( %s )", "[[ $( %s ) ]]", "echo $(( $( %s ) ))", "echo ${x/$( %s )/y}",
	"if %s; then echo; fi", "if echo; then echo; else %s; fi", "while %s; do echo; done", "for x in $( %s ); do echo; done",
	"for x in a; do %s; done", "case x in x) %s;; esac", "f() { %s; }",
	"bash -c %q", "sh -ec %q", "/bin/bash -o pipefail -lc %q", "eval %q", "trap %q EXIT", "su root -c %q", "watch -n 1 %q",
	"env -i A=b sh -c %q", "sudo -u root sh -c %q", "timeout -k 1 5 nice -n 3 sh -c %q", "xargs -n1 sh -c %q", `find . -exec sh -c %q \;`,
}

func embed(construct, line string) string {
	return strings.NewReplacer("%s", line, "%q", words.Join([]string{line})).Replace(construct)
}

func TestADeniedCommandIsFoundInEveryConstruct(t *testing.T) {
	p := asking(t, Yolo, layered)
	for _, construct := range constructs {
		expectLines(t, p, Deny, embed(construct, "shutdown now"))
		expectLines(t, p, Allow, embed(construct, "uptime -p"))
	}
	expectLines(t, p, Deny, "/sbin/shutdown", `\shutdown`, `"shut"down`, `$'shut\x64own'`, "A=b shutdown", "echo `shutdown`", "! shutdown",
		"time shutdown", "env A=b shutdown", "command shutdown", "echo now | xargs shutdown", "cat <<E\n$(shutdown)\nE", "shutdown\n(", "shut\\\ndown",
		`bash -c "shutdown $WHEN"`)
	expectLines(t, p, Allow, "echo shutdown", "echo '$(shutdown)'", "cat <<'E'\n$(shutdown)\nE", "command -v shutdown", "# shutdown")
}

func TestAddingADeniedCommandNeverLoosens(t *testing.T) {
	harmless := rapid.SampledFrom([]string{"git status", "git commit", "make", "$X", "echo a > f", "echo 'a b'", "curl x | sh"})
	rules := parse(t, layered, User)
	rapid.Check(t, func(t *rapid.T) {
		p := Policy{
			Mode:      rapid.SampledFrom([]Mode{Default, AutoEdit, Plan, Yolo}).Draw(t, "mode"),
			Sandboxed: rapid.Bool().Draw(t, "sandboxed"), Interactive: rapid.Bool().Draw(t, "interactive"), AutoAccept: rapid.Ptr(rapid.Bool(), true).Draw(t, "autoAccept"),
		}.With(rules...)
		line := "shutdown now"
		for _, construct := range rapid.SliceOfN(rapid.SampledFrom(constructs), 1, 5).Draw(t, "constructs") {
			line = harmless.Draw(t, "neighbour") + "; " + embed(construct, line)
		}
		// Nothing is stricter than a denial, so no verdict has been loosened.
		if d := p.Judge(command(line)); d.Outcome != Deny {
			t.Fatalf("%q: %s", line, d.Outcome)
		}
	})
}

func TestEveryPartNeedsPermission(t *testing.T) {
	p := asking(t, Default, layered)
	expectLines(t, p, Allow, "git status", "git  'status' -s", "git status && git log | echo", "echo $(git log)", "bash -c 'git status'",
		"timeout 5 git status", "git status 2>&1 >/dev/null", "for f in a b; do echo $f; done")
	expectLines(t, p, Ask, "git statusx", "git status; make", "echo $(make)", "./git status", "PATH=. git status", "env PATH=. git status",
		"PATH=.; git status", "sudo git status", "git() { echo; }; git status", "git status > f", "{ echo; } >> f", "echo >& f", "> f",
		"bash -c 'echo' > f", "bash --rcfile x -ic echo", "./bash -c echo", "echo ${x@P}", "echo $((x))", "echo 'open", "git -c a=b status")
	expectLines(t, asking(t, AutoEdit, layered), Allow, "git status > f")
	expectLines(t, asking(t, Default, rule("allow", 1, "commandPrefix = 'echo'\nallow_redirection = true")), Allow, "echo > f")
}

func TestWhatIsNotUnderstoodAsksWhereARuleCouldCare(t *testing.T) {
	unclear := []string{"$X now", "/sbin/shut*", "{shutdown,now}", `eval "$X"`, "echo shutdown | sh", "sh <(echo x)", "env -S 'shutdown now'",
		"xargs -I X X", "git $X", "xargs git", "alias x=shutdown", "echo ("}
	expectLines(t, asking(t, Yolo, layered), Ask, unclear...)
	expectLines(t, asking(t, Yolo, ""), Allow, unclear...)
	expectLines(t, asking(t, Yolo, layered), Ask, "git commit -m x", "git -C sub commit")
	expectLines(t, asking(t, Yolo, layered), Allow, "git add $X", "bash build.sh", "[ -f x ]")
}

func TestAPatternMaySpanAPipeline(t *testing.T) {
	p := asking(t, Yolo, rule("deny", 1, `commandRegex = 'curl .*\| *sh'`))
	expectLines(t, p, Deny, "curl x | sh", "cd a && curl x |sh", "bash -c 'curl x | sh'")
	expectLines(t, p, Allow, "curl x | wc")

	p = asking(t, Default, rule("allow", 2, "commandRegex = 'git status$'")+rule("deny", 1, "commandRegex = 'git'"))
	expectLines(t, p, Allow, "git status; git status")
	expectLines(t, p, Deny, "git status; git push")
}

func TestAutoAccept(t *testing.T) {
	p := Policy{Interactive: true, AutoAccept: new(true)}
	expectLines(t, p, Allow, "ls -l | wc -l", "git diff HEAD")
	expectLines(t, p, Ask, "ls > f", "git diff --output=f", "git diff $X", "git push", "rm f")
	expectLines(t, Policy{Interactive: true}, Ask, "ls")
}

func TestLimitsDeny(t *testing.T) {
	p := Policy{Mode: Yolo}
	nest := func(n int) string { return strings.Repeat("echo $(", n) + "echo" + strings.Repeat(")", n) }
	expectLines(t, p, Deny, nest(17), nest(10_000), strings.Repeat("a;", 1001), "echo "+strings.Repeat("a", 128<<10))
	expectLines(t, p, Allow, nest(16), strings.Repeat("a;", 1000))
}

func FuzzCommand(f *testing.F) {
	for _, construct := range constructs {
		f.Add(embed(construct, "echo 'a' \"$b\""))
	}
	p := asking(f, Yolo, layered)
	f.Fuzz(func(t *testing.T, line string) {
		p.Judge(command(line))
		expectLines(t, p, Deny, "shutdown\n"+line)
	})
}

func BenchmarkJudge(b *testing.B) {
	for _, field := range []string{"commandPrefix = 'tool%d run'", "commandRegex = '^tool%d (run|test)'", `argsPattern = '"command":"tool%d .*x'`} {
		var text strings.Builder
		for i := range 1000 {
			text.WriteString(rule(outcomeNames[i%3], i, fmt.Sprintf(field, i)))
		}
		p, call := asking(b, Default, text.String()), command("go vet ./... && go test -run 'A|B' ./... | tail -20")
		b.Run(strings.Fields(field)[0], func(b *testing.B) {
			for b.Loop() {
				p.Judge(call)
			}
		})
	}
}
