//go:build unix

package words

import (
	"os/exec"
	"testing"
)

func TestFillKeepsTextAsText(t *testing.T) {
	const value = "a 'b' \"c\" $(echo d) `echo e` $HOME; \\ *\n!f"
	for script, want := range map[string]string{
		`printf %s {{x}}`:                      value,
		`printf %s "<{{x}}>"`:                  "<" + value + ">",
		`printf %s '<{{x}}>'`:                  "<" + value + ">",
		`printf %s "$(printf %s {{x}})"`:       value,
		`v={{x}}; printf %s "$v" é{{x}} | cat`: value + "é" + value,
	} {
		filled, err := Fill(script, "{{x}}", value)
		if err != nil {
			t.Errorf("%s: %v", script, err)
			continue
		}
		argv := InShell(filled)
		if out, err := exec.Command(argv[0], argv[1:]...).Output(); err != nil || string(out) != want {
			t.Errorf("%s printed %q, %v; want %q", script, out, err, want)
		}
	}
}

func TestFillRefusesWhereQuotesDoNotHold(t *testing.T) {
	for _, script := range []string{
		"cat <<E\n{{x}}\nE", "cat <<E | wc\n{{x}}\nE", "echo `echo {{x}}`", `echo $(({{x}}))`, `[[ 1 -eq {{x}} ]]`,
		`echo \{{x}}`, `echo $'{{x}}'`, `echo "${a:-{{x}}}"`, `true # {{x}}`, `echo "{{x}}`,
	} {
		if filled, err := Fill(script, "{{x}}", "v"); err == nil {
			t.Errorf("%q became %q", script, filled)
		}
	}
}
