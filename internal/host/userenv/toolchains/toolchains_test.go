//go:build unix

package toolchains

import (
	"strings"
	"testing"

	"iflow/hack/scratch"
	"iflow/internal/host/workspace/survey"
)

// helpers are for the scripts that set up a home folder.
const helpers = `file() { for f; do mkdir -p "$(dirname "$f")"; echo text > "$f"; done; }
	program() { file "$@"; chmod +x "$@"; }
	script() { program "$1"; printf "#!$2\n" > "$1"; }
	link() { mkdir -p "$(dirname "$2")"; ln -s "$1" "$2"; }
	python() { program "$1/bin/python3"; file "$1/lib/python3.12/os.py"; }
	venv() { file "$1/lib/x"; link "$2/bin/python3" "$1/bin/python"; echo "home = $2/bin" > "$1/pyvenv.cfg"; }
	mkdir project
	`

func TestFind(t *testing.T) {
	for name, c := range map[string]struct{ setUp, path, env, shown, links, variables, withheld string }{
		"managers": {
			setUp: `program .cargo/bin/rustup .pyenv/shims/python; file .cargo/credentials.toml .rustup/x`,
			path:  "~/.cargo/bin:~/.pyenv/shims", env: "PYENV_VERSION=3.9",
			shown: "~/.cargo/bin ~/.pyenv ~/.rustup", variables: "RUSTUP_HOME=~/.rustup PYENV_ROOT=~/.pyenv PYENV_VERSION=3.9 PATH=~/.cargo/bin:~/.pyenv/shims",
		},
		"rustup elsewhere": {
			setUp: `program opt/cargo/bin/rustup; file opt/rustup/x`, path: "~/opt/cargo/bin", env: "RUSTUP_HOME=~/opt/rustup",
			shown: "~/opt/cargo/bin ~/opt/rustup", variables: "RUSTUP_HOME=~/opt/rustup PATH=~/opt/cargo/bin",
		},
		"what is not a folder of programs": {
			setUp: `file .ssh/x; link ../.ssh project/bin`, path: ".:~:~/absent:~/.ssh:~/project/bin", env: "JAVA_HOME=~/.ssh",
		},
		"installations without their settings": {
			setUp: `program node/bin/node maven/bin/m2.conf conda/bin/conda go/bin/go; file node/include/node/x node/etc/npmrc maven/lib/x maven/conf/settings.xml \
				conda/conda-meta/state conda/.condarc conda/envs/other/x conda/lib/cacert.pem go/pkg/tool/x`,
			path: "~/node/bin:~/maven/bin:~/conda/bin", env: "GOROOT=~/go",
			shown:     "~/conda/bin ~/conda/lib ~/go ~/maven/bin ~/maven/lib ~/node/bin ~/node/include",
			variables: "GOROOT=~/go PATH=~/node/bin:~/maven/bin:~/conda/bin",
		},
		"own folders": {
			setUp: `program dotfiles/a clean/b; file dotfiles/.env dotfiles/.ssh/id_rsa dotfiles/.git/config dotfiles/zsh/rc dotfiles/net/rc dotfiles/net/logins .aws/key
				link dotfiles/net/logins .netrc; link ../.aws/key clean/key; link .env dotfiles/alias; link clean bin`,
			path: "~/dotfiles:~/bin", shown: "~/clean ~/dotfiles/a ~/dotfiles/net/rc ~/dotfiles/zsh", links: "~/bin ~/dotfiles/alias", variables: "PATH=~/dotfiles:~/bin",
		},
		"what lies beside bin": {
			setUp: `script .tool/bin/a /bin/sh; script scripts/bin/b /bin/sh; program app/bin/c other/bin/d; file .tool/lib/x scripts/lib/x app/lib/x other/lib/x other/go.mod`,
			path:  "~/.tool/bin:~/scripts/bin:~/app/bin:~/other/bin",
			shown: "~/.tool/bin ~/.tool/lib ~/app/bin ~/app/lib ~/other/bin ~/scripts/bin", variables: "PATH=~/.tool/bin:~/scripts/bin:~/app/bin:~/other/bin",
		},
		"a tool's own packages": {
			setUp: `python py; venv tools/x $PWD/py; script tools/x/bin/x $PWD/tools/x/bin/python; link ../../tools/x/bin/x .local/bin/x
				program npm/lib/node_modules/y/y.js checkout/z; link $PWD/npm/lib/node_modules/y/y.js .local/bin/y; link ../../checkout/z .local/bin/z
				file .local/lib/python3.12/site-packages/x .local/share/keyrings/x checkout/notes; link ../.. .local/bin/home`,
			path: "~/.local/bin", variables: "PATH=~/.local/bin",
			shown: "~/.local/bin ~/.local/lib/python3.12/site-packages ~/checkout/z ~/npm/lib/node_modules ~/py/bin ~/py/lib ~/tools/x/bin ~/tools/x/lib ~/tools/x/pyvenv.cfg",
		},
		"a project's toolchains": {
			setUp: `python py/3.12.4; link 3.12.4 py/3.12; venv project/api/.venv $PWD/py/3.12
				python other; script project/scripts/run $PWD/other/bin/python3
				venv .local/pipx/venvs/hook $PWD/other; script project/.git/hooks/pre-commit "/bin/sh\nPYTHON=$PWD/.local/pipx/venvs/hook/bin/python"`,
			shown: "~/.local/pipx/venvs/hook/bin ~/.local/pipx/venvs/hook/lib ~/.local/pipx/venvs/hook/pyvenv.cfg ~/other/bin ~/other/lib ~/py/3.12.4/bin ~/py/3.12.4/lib",
			links: "~/py/3.12",
		},
		"an installation that is only made to look like one": {
			setUp: `file documents/tax; for d in fake repo/fake; do program $d/bin/python; file $d/conda-meta/x; link $PWD/documents $d/lib; done
				link $PWD/fake/bin/python project/bin/a; link $PWD/repo/fake/bin/python project/bin/b`,
			shown: "~/fake/bin",
		},
		"what a project may not choose": {
			setUp: `program diary/bin/python3 .ssh/bin/python3; python py; file py/notes; venv work/.venv $PWD/py
				venv project/a $PWD/diary; venv project/b $PWD/.ssh; link ../work/.venv project/c; link ../py/notes project/notes
				script project/run $PWD/diary/bin/python3; script project/.git/hooks/pre-commit $PWD/work/.venv/bin/python
				link ../diary/bin/python3 project/planted; link ../project/planted bin/tool`,
			path: "~/bin", shown: "~/bin", variables: "PATH=~/bin", withheld: "~/diary/bin/python3 ~/work/.venv ~/work/.venv",
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := scratch.Dir(t, helpers+c.setUp)
			folder, err := survey.Take(home + "/project")
			if err != nil {
				t.Fatal(err)
			}
			getenv := func(name string) string {
				if value, set := strings.CutPrefix(c.env, name+"="); set {
					return strings.ReplaceAll(value, "~", home)
				}
				return ""
			}
			found := Find(Host{Path: strings.ReplaceAll(c.path, "~", home), Home: home, Getenv: getenv, System: []string{"/usr", "/bin"}, Workspace: []string{folder.Path}, Foreign: []string{home + "/repo"}},
				Project{Folders: []*survey.Folder{folder}, RunByGit: []string{folder.Abs(".git/hooks")}})

			check := func(what string, got []string, want string) {
				text := strings.NewReplacer(home, "~", "PATH=/usr/local/bin:/usr/bin:/bin", "", ":/usr/local/bin:/usr/bin:/bin", "").Replace(strings.Join(got, " "))
				if text != want {
					t.Errorf("%s:\n got %s\nwant %s", what, text, want)
				}
			}
			pathsOf := func(references []Reference) (paths []string) {
				for _, r := range references {
					paths = append(paths, r.Path)
				}
				return paths
			}
			check("shown", pathsOf(found.Shown), c.shown)
			check("links", found.Links, c.links)
			check("variables", found.Env, c.variables)
			check("withheld", pathsOf(found.Withheld), c.withheld)
		})
	}
}

func TestWhatIsNeverOffered(t *testing.T) {
	home := scratch.Dir(t, helpers+`file data/x .mozilla/x .config/rclone/x .bash_history .cache/browsers/x; python .tools/py; mkfifo pipe`)
	for name, want := range map[string]bool{"data": true, ".cache/browsers": true, ".tools/py": true,
		".mozilla": false, ".config/rclone": false, ".bash_history": false, ".cache": false, "pipe": false} {
		if got := Offerable(Host{Home: home}, home+"/"+name); got != want {
			t.Errorf("%s is offered: %v", name, got)
		}
	}
}
