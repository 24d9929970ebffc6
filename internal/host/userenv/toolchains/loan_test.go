//go:build unix

package toolchains

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestLend(t *testing.T) {
	for name, c := range map[string]struct{ setUp, argv, paths string }{
		"a vendor's installer": {`program .local/share/a/versions/1; file .local/share/a/auth.json; link ../share/a/versions/1 .local/bin/a; link ../.local/bin/a bin/a`,
			"~/.local/share/a/versions/1", "~/.local/share/a/versions/1"},
		"nvm": {`program node/bin/node; file node/include/node/x node/etc/npmrc; script node/lib/node_modules/a/cli.js '/usr/bin/env -S node --quiet'
			link ../node/lib/node_modules/a/cli.js bin/a; link ../node/bin/node bin/node`,
			"~/node/bin/node --quiet ~/node/lib/node_modules/a/cli.js", "~/node/bin ~/node/include ~/node/lib"},
		"the system's npm": {`program usr/bin/node; script usr/lib/node_modules/@v/a/bin/cli.js '/usr/bin/env node'; link ../usr/lib/node_modules/@v/a/bin/cli.js bin/a; link ../usr/bin/node bin/node`,
			"/lent~/usr/lib/node_modules/@v/a/bin/cli.js", "/lent~/usr/lib/node_modules/@v/a"},
		"uv": {`python py/3.12.1; link 3.12.1 py/3.12; venv tool "$PWD/py/3.12"; script tool/bin/a "$PWD/tool/bin/python"; link ../tool/bin/a bin/a`,
			"~/tool/bin/a", "~/py/3.12.1/bin ~/py/3.12/bin ~/py/3.12.1/lib ~/py/3.12/lib ~/tool/bin ~/tool/lib ~/tool/pyvenv.cfg"},
		"a way to a secret": {`program .ssh/a; link ../.ssh/a bin/a`, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := scratch.Dir(t, helpers+c.setUp)
			host := Host{Home: home, Getenv: os.Getenv, System: []string{"/usr", "/bin", filepath.Join(home, "usr")}}
			loan, _ := Lend(host, "a", func(name string) (string, error) { return exec.LookPath(filepath.Join(home, "bin", name)) })
			var places []string
			for _, part := range loan.Parts {
				places = append(places, part.At)
			}
			short := func(list []string) string { return strings.ReplaceAll(strings.Join(list, " "), home, "~") }
			if short(loan.Argv) != c.argv || short(places) != c.paths {
				t.Errorf("it runs %s, and is lent %s", short(loan.Argv), short(places))
			}
		})
	}
}
