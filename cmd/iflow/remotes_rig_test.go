//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// forge is a git server. Its repositories team/app.git, team/other.git and public/lib.git
// each begin as the project does, and the first is the project's origin.
type forge struct {
	w   *world
	dir string
	// base is what comes before a repository's name in its address.
	base string
	// These are nil over ssh.
	web     *locked
	backend http.Handler
}

func (w *world) newForge() *forge {
	f := &forge{w: w, dir: filepath.Join(w.root, "forge")}
	w.setenv("FORGE=" + f.dir)
	w.host(`for name in team/app team/other public/lib; do
		git clone -q --bare . "$FORGE/$name.git" && cd "$FORGE/$name.git" &&
		printf '[http]\nreceivepack\n[uploadpack]\nallowFilter\nallowAnySHA1InWant\n[receive]\nadvertisePushOptions\n' >>config && cd - || exit; done`)
	return f
}

func (f *forge) becomeOrigin() *forge {
	f.w.host("git remote add origin " + f.base + "team/app.git && git update-ref refs/remotes/origin/main HEAD && git branch -qu origin/main")
	return f
}

// webForge demands the login that the user's helper has. More handlers may take some requests.
func (w *world) webForge(more ...func(out http.ResponseWriter, r *http.Request) (served bool)) *forge {
	f := w.newForge()
	f.backend = &cgi.Handler{Path: needProgram(w.t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + f.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	f.base, f.web = "https://git.corp.example/", w.locked(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		for _, serve := range more {
			if serve(out, r) {
				return
			}
		}
		r.TransferEncoding = nil // which package cgi refuses, and git can do without
		f.backend.ServeHTTP(out, r)
	}))
	w.write(filepath.Join(w.home, ".git-credentials"), fmt.Sprintf("https://%s:%s@git.corp.example\n", testUser, testToken))
	w.host("git config --global credential.helper store")
	return f.becomeOrigin()
}

// sshForge is a real sshd under the alias "forge", which takes a key that only the user's agent has.
func (w *world) sshForge(serverOptions string) *forge {
	f, keys := w.newForge(), filepath.Join(w.home, ".ssh")
	sshd := needProgram(w.t, "/usr/sbin/sshd")
	if os.Getuid() == 0 {
		must(w.t, os.MkdirAll("/run/sshd", 0o755)) // its service would
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	server := w.write(filepath.Join(keys, "sshd_config"), fmt.Sprintf("HostKey %[1]s/host\nAuthorizedKeysFile %[1]s/user.pub\nStrictModes no\n"+
		"PasswordAuthentication no\nKexAlgorithms curve25519-sha256\nPermitUserRC no\nSetEnv HOME=%[1]s\n%s\n", keys, serverOptions))
	client := w.write(filepath.Join(keys, "config"), fmt.Sprintf("Host forge\nHostName 127.0.0.1\nPort %d\nHostKeyAlias forge\nUserKnownHostsFile %s/known_hosts\n"+
		"IdentityFile none\n", listener.Addr().(*net.TCPAddr).Port, keys))
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				socket, _ := conn.(*net.TCPConn).File()
				defer socket.Close()
				session := exec.CommandContext(w.t.Context(), sshd, "-i", "-e", "-f", server)
				session.Stdin, session.Stdout = socket, socket
				_ = session.Run() // the client tells
			}()
		}
	}()

	socket := filepath.Join(keys, "agent")
	agent := w.launch(w.command(needProgram(w.t, "ssh-agent"), "-D", "-a", socket))
	w.t.Cleanup(func() {
		_ = agent.cmd.Process.Kill() // it has not ended by itself
		agent.wait()
	})
	w.setenv("SSH_AUTH_SOCK=" + socket)
	w.await("the agent", func() bool { return w.exists(socket) })
	// Ssh does not go by $HOME.
	w.host(`cd ~/.ssh && ssh-keygen -qt ed25519 -N '' -f host && ssh-keygen -qt ed25519 -N '' -f user && ssh-add -q user && rm user &&
		echo "forge $(cat host.pub)" >known_hosts && git config --global core.sshCommand 'ssh -F ` + client + `'`)
	f.base = "forge:" + f.dir + "/"
	return f.becomeOrigin()
}

// git runs a command in team/app.git.
func (f *forge) git(args string) string {
	f.w.t.Helper()
	return f.w.host(`cd "$FORGE/team/app.git" && git ` + args)
}

// advance adds someone else's commit to a branch there, and returns its id.
func (f *forge) advance(branch, subject string) string {
	id := f.git(fmt.Sprintf("commit-tree -p %[1]s -m %[2]q %[1]s^{tree}", branch, subject))
	f.git("update-ref refs/heads/" + branch + " " + id)
	return id
}

// has fails unless its refs are these, each with the subject of its commit.
func (f *forge) has(refs ...string) {
	f.w.t.Helper()
	if got, want := f.git("for-each-ref --format='%(refname:short) %(subject)'"), strings.Join(refs, "\n"); got != want {
		f.w.t.Fatalf("the remote has:\n%s\nwant:\n%s", got, want)
	}
}

// commitFunction begins a script. "commit NAME" adds a file of that name, under that subject.
const commitFunction = `commit() { echo "$1" >"$1" && git add "$1" && git commit -qm "$1"; }; `
