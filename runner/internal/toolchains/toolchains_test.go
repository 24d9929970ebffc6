//go:build unix

package toolchains

import (
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestFind(t *testing.T) {
	home := scratch.Dir(t, `mkdir -p .cargo/bin .rustup .nvm/v20/bin .nvm/v20/lib .nvm/cache sdk/go/bin sdk/go/pkg/tool .pyenv/shims \
		.local/bin .local/share/keyrings .local/pipx/x/bin checkout project/bin .ssh
		touch .cargo/credentials.toml .local/pipx/x/pyvenv.cfg .local/pipx/x/bin/x checkout/script checkout/notes
		ln -s ../pipx/x/bin/x .local/bin/x; ln -s ../../checkout/script .local/bin/script; ln -s ../.. .local/bin/home
		ln -s ../../.ssh project/bin/planted`)
	path := "/usr/bin:.:~:~/absent:~/.cargo/bin:~/.nvm/v20/bin:~/sdk/go/bin:~/.pyenv/shims:~/.local/bin:~/project/bin"
	env := map[string]string{"GOROOT": home + "/sdk/go", "JAVA_HOME": home + "/.ssh"}
	found := Find(Host{Path: strings.ReplaceAll(path, "~", home), Home: home, Getenv: func(name string) string { return env[name] },
		System: []string{"/usr"}, Workspace: []string{home + "/project"}})

	check := func(got []string, want string) {
		if text := strings.ReplaceAll(strings.Join(got, " "), home, "~"); text != want {
			t.Errorf(" got %s\nwant %s", text, want)
		}
	}
	check(found.Dirs, "~/.cargo/bin ~/.local/bin ~/.local/pipx/x ~/.nvm/v20/bin ~/.nvm/v20/lib ~/.pyenv ~/.rustup ~/checkout/script ~/sdk/go")
	check(found.Env, "RUSTUP_HOME=~/.rustup PYENV_ROOT=~/.pyenv GOROOT=~/sdk/go "+
		"PATH=/usr/bin:~/.cargo/bin:~/.nvm/v20/bin:~/sdk/go/bin:~/.pyenv/shims:~/.local/bin:~/project/bin:/usr/local/bin:/bin")
}

func TestRustOutsideTheHomeFolder(t *testing.T) {
	opt := scratch.Dir(t, `mkdir -p cargo/bin rustup other/bin; touch cargo/bin/rustup cargo/credentials.toml`)
	for bin, want := range map[string]string{
		"/cargo/bin": "/cargo/bin /rustup RUSTUP_HOME=/rustup PATH=/cargo/bin",
		"/other/bin": "/other/bin PATH=/other/bin",
	} {
		found := Find(Host{Path: opt + bin, Home: t.TempDir(), Getenv: func(name string) string { return map[string]string{"RUSTUP_HOME": opt + "/rustup"}[name] }})
		if got := strings.ReplaceAll(strings.Join(append(found.Dirs, found.Env...), " "), opt, ""); got != want+":/usr/local/bin:/usr/bin:/bin" {
			t.Errorf(" got %s\nwant %s", got, want)
		}
	}
}
