package remotes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/program"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/outflow"
	"iflow/internal/shared/untrusted"
	"iflow/internal/shared/words"
)

// hostGit runs the user's git where it finds no repository and no terminal. Of the user's
// configuration it has only what says how to reach a server and sign in, so nothing there
// can add a ref, an option or a hook to a push.
type hostGit struct {
	path   string
	env    []string
	config gitdir.Config
	// ssh is the start of a command line for a shell.
	ssh string
}

// sshOptions keep ssh from asking anything, and from lending the server more than a session.
const sshOptions = " -o BatchMode=yes -o ForwardAgent=no -o ForwardX11=no -o ClearAllForwardings=yes -o RequestTTY=no -o RemoteCommand=none"

func newHostGit(env, writable []string, user gitdir.Config) (g hostGit, err error) {
	if g.path, err = untrusted.LookPath("git", writable); err != nil {
		return g, hint.Errorf("%w", err).Try("install git on this machine")
	}
	variables := map[string]string{}
	for _, entry := range untrusted.TrimPath(env, writable) {
		name, value, _ := strings.Cut(entry, "=")
		if variables[name] = value; !strings.HasPrefix(name, "GIT_") || strings.Contains(name, "_SSL_") || name == "GIT_EXEC_PATH" {
			g.env = append(g.env, entry)
		}
	}
	g.ssh = cmp.Or(variables["GIT_SSH_COMMAND"], user.Last("core.sshcommand"), words.Join([]string{cmp.Or(variables["GIT_SSH"], "ssh")})) + sshOptions
	g.env = append(g.env, "GIT_DIR="+os.DevNull, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=https:http:ssh",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_SSH_COMMAND="+g.ssh, "GIT_SSH_VARIANT=ssh", "LC_ALL=C")
	g.config = slices.DeleteFunc(slices.Clone(user), func(e gitdir.Entry) bool {
		section := strings.ToLower(e.Section)
		return section != "credential" && section != "http" || strings.EqualFold(e.Name, "followRedirects")
	})
	return g.with(gitdir.Config{
		{Section: "credential", Name: "interactive", Value: "false"},
		{Section: "http", Name: "followRedirects", Value: "false"},
		{Section: "core", Name: "hooksPath", Value: os.DevNull},
	}), nil
}

// with adds configuration and variables. Neither shows in a command line or a file.
func (g hostGit) with(config gitdir.Config, env ...string) hostGit {
	g.config, g.env = slices.Concat(g.config, config), slices.Concat(g.env, env)
	return g
}

// through has git reach a mirror's remote as the gate does, if the user has named a proxy to iflow.
func (g hostGit) through(namedProxy func(*url.URL) (*url.URL, bool), to address) hostGit {
	if to.web == nil {
		return g
	}
	via, named := namedProxy(to.web)
	if !named {
		return g
	}
	var proxy string // empty for none
	if via != nil {
		proxy = strings.Replace(via.String(), "socks5://", "socks5h://", 1) // the proxy looks names up, as it does for the gate
	}
	// A remote's own setting prevails over http.proxy, and the gate has applied NO_PROXY.
	return g.with(gitdir.Config{{Section: "remote", Subsection: "origin", Name: "proxy", Value: proxy}}, "NO_PROXY=", "no_proxy=")
}

func (g hostGit) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, g.path, args...)
	cmd.Dir, cmd.WaitDelay = string(filepath.Separator), time.Second // a helper's daemon may hold its input open
	cmd.Env = append(slices.Clone(g.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(g.config)))
	for i, e := range g.config {
		key := strings.Join(slices.DeleteFunc([]string{e.Section, e.Subsection, e.Name}, func(part string) bool { return part == "" }), ".")
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, e.Value))
	}
	detach(cmd)
	return cmd
}

// run returns what git prints, also if it fails. The error has git's own words.
func (g hostGit) run(ctx context.Context, stdin io.Reader, args ...string) (stdout, stderr string, err error) {
	var printed strings.Builder
	var said program.Tail
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &printed, &said
	if err = outflow.Run(cmd); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	} else if err != nil {
		err = fmt.Errorf("git %s: %s (%w)", args[0], said.Lines(6), cmp.Or(ctx.Err(), err))
	}
	return printed.String(), said.Lines(40), err
}

// output is run for a command that reads nothing.
func (g hostGit) output(ctx context.Context, args ...string) (string, error) {
	stdout, _, err := g.run(ctx, nil, args...)
	return strings.TrimSpace(stdout), err
}

// helperTimeout leaves time to unlock a keychain.
const helperTimeout = time.Minute

// credentialFor returns nil if the user's helper has none, as for a public repository.
func (g hostGit) credentialFor(ctx context.Context, to address) *login.Credential {
	credential := &login.Credential{
		Source: "git's credential helper", Remedy: signInRemedy(to),
		Fetch: func(ctx context.Context) (login.Secret, error) {
			ctx, cancel := context.WithTimeout(ctx, helperTimeout)
			defer cancel()
			answer, _, err := g.run(ctx, strings.NewReader("url="+to.raw+"\n\n"), "credential", "fill")
			if err != nil { // whose text may quote the credential
				return login.Secret{}, fmt.Errorf("it has no credential for %s: %w", to, errNoCredential)
			}
			fields := map[string]string{}
			for line := range strings.Lines(answer) {
				name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
				fields[name] = value
			}
			return login.Basic(fields["username"], fields["password"]), nil
		},
	}
	if _, err := credential.Get(ctx); errors.Is(err, errNoCredential) {
		return nil
	}
	return credential
}

var errNoCredential = errors.New("git would have to ask")

func signInRemedy(to address) string {
	return "on your machine, run " + words.Join([]string{"git", "ls-remote", to.String()}) + " and sign in, with a credential.helper set to keep the answer"
}
