package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"iflow/internal/shared/lazy"
	"iflow/internal/shared/words"
	"iflow/mounts"
	"iflow/runner"
)

// The kernel does not tell the host what it has refused, so these recognize the
// words in which programs pass its refusals on. Anything can print those words, so
// they only choose which true thing is said or asked: no hint that widens the sandbox is
// filled in with a path or a port from them.
var (
	refusedWrite = lazy.Regexp(`(?i)read-only file ?system|EROFS|device or resource busy|EBUSY|operation not permitted`)
	missingFile  = lazy.Regexp(`(?i)no such file|ENOENT|does not exist|operation not permitted`)
	noNetwork    = lazy.Regexp(`(?i)network is unreachable|ENETUNREACH|could not resolve host|failure in name resolution|EAI_AGAIN|bad address '|lookup \S+ on \S+:53`)
	refusedCall  = lazy.Regexp(`(?i)refused|(failed|unable|could not|couldn't) (to )?connect`)
	loopbackPort = lazy.Regexp(`(?:127\.0\.0\.1|localhost|::1)\W{0,3}(?: port[ =]|:|/)(\d{1,5})\b`)
	// noService is a refused connection whose port the message leaves out.
	noService = lazy.Regexp(`ECONNREFUSED|ConnectionRefusedError|ConnectException: Connection refused|Connection refused \(os error`)
	killed    = lazy.Regexp(`(?m)\bKilled\b|SIGKILL|signal: killed|exit status 137`)
	pathLike  = lazy.Regexp(`[\w.~@+/-]*[./][\w.~@+/-]*[\w~]`)
	// speaker is the program in "/bin/sh: 1: cannot create out: Read-only file system".
	speaker = lazy.Regexp(`^\S+: (.*: )`)
)

// maxBlocks bounds the explanations of one output, and those in the report.
const maxBlocks = 20

const seeMounts = "hint: iflow sandbox explain shows what is shared"

// Explain tells the user and the model what the sandbox has to do with how a call
// or command went. Output is empty if there is no sign that it failed.
func (b *Sandbox) Explain(subject, output string) {
	if b.plan.Provider.Confines {
		b.explainBlocks(output)
		b.explainLogins(output)
		b.explainHidden(subject)
	}
}

// Blocked returns the causes of what has been explained.
func (b *Sandbox) Blocked() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]string{}, b.refusals...)
}

// explainBlocks says which restriction may lie behind a failure.
func (b *Sandbox) explainBlocks(output string) {
	var explanations []string
	for line := range strings.Lines(output) {
		if !mayComplain(line) {
			continue
		}
		if text := b.explainLine(line[:min(len(line), 1000)]); text != "" && !slices.Contains(explanations, text) && len(explanations) < maxBlocks {
			explanations = append(explanations, text)
		}
	}
	for _, text := range explanations {
		b.blocked(text)
	}
	if b.plan.Network != runner.Open && noService().MatchString(output) && !loopbackPort().MatchString(output) {
		b.blocked("a connection was refused, and your machine's ports are out of the sandbox's reach\n" + forwardHint)
	}
	if b.plan.Memory != "" && killed().MatchString(output) {
		b.explainKill()
	}
}

// mayComplain spares the patterns most lines. Errors have a colon after their subject, or name a variable.
func mayComplain(line string) bool {
	return strings.Contains(line, ": ") || strings.Contains(line, "_")
}

func (b *Sandbox) explainLine(line string) string {
	port := loopbackPort().FindStringSubmatch(line)
	switch {
	case b.plan.Network != runner.Open && port != nil && refusedCall().MatchString(line):
		return b.explainPort(port[1])
	case missingProgram().MatchString(line) && b.explainProgram(line) != "":
		return b.explainProgram(line)
	case strings.Contains(line, "because the network was disabled"), strings.Contains(line, "Network connectivity is disabled"):
		return "uv needs something that is not in its cache, and is offline\nhint: pass --allow-host @pypi"
	case strings.Contains(line, "x509: OSStatus") && !b.plan.Provider.Remounts:
		return "Go checks certificates through a service of the system's, which is a narrow way out\nhint: SEATBELT_PROFILE=permissive-proxied allows it"
	case b.plan.Network != runner.Open && noNetwork().MatchString(line) && !strings.Contains(line, "iflow: "): // or it quotes the proxy
		return "the sandbox has no network, and a program did not use its proxy\nhint: pass --allow-host HOST and have it use $HTTPS_PROXY, or --forward-port PORT for a service on the host"
	case strings.Contains(line, "not a git repository") && b.Workspace.Root() == "":
		return b.whyNoRoot()
	}
	write, missing := refusedWrite().MatchString(line), missingFile().MatchString(line)
	if text := b.explainVariable(line); text != "" || !write && !missing {
		return text
	}
	// The path that a message is about comes last, and is not that of the program.
	names := b.pathsIn(speaker().ReplaceAllString(line, "$1"))
	slices.Reverse(names)
	for _, name := range names {
		if text := b.explainPath(name, write, missing); text != "" {
			return text
		}
	}
	if write && b.Workspace.ReadOnly != "" {
		return b.readOnlyWorkspace()
	}
	return ""
}

// pathsIn picks out the words that may be paths. The workspace's own may have
// any characters in it.
func (b *Sandbox) pathsIn(text string) []string {
	text = strings.ReplaceAll(text, b.plan.Process.Cwd+"/", "./")
	if root := mounts.Inside(b.Workspace.Root()); b.Workspace.Root() != "" { // and so may that of the repository around it
		text = strings.ReplaceAll(text, root+"/", strings.Repeat("../", strings.Count(strings.TrimPrefix(b.plan.Process.Cwd, root), "/")))
	}
	return pathLike().FindAllString(text, 100)
}

func (b *Sandbox) readOnlyWorkspace() string {
	return "the workspace is read-only: " + b.Workspace.ReadOnly
}

func (b *Sandbox) explainPath(name string, write, missing bool) string {
	if !path.IsAbs(name) {
		name = path.Join(b.plan.Process.Cwd, name)
	}
	if missing {
		if text := b.explainMissing(name); text != "" {
			return text
		}
	}
	var mount mounts.Mount // the innermost that holds the path
	for _, m := range b.plan.Mounts {
		if strings.HasPrefix(name+"/", m.Destination+"/") {
			mount = m
		}
	}
	short := relative(mount.Destination, b.plan.Process.Cwd)
	outside := mount.Role == "" || mount.Role == mounts.System
	switch {
	case !write || mount.Role != "" && mount.Writable():
		return ""
	case outside:
		return fmt.Sprintf("%q is outside the workspace, where the sandbox cannot write\n%s", name, seeMounts)
	case mount.Role == mounts.Shared:
		return fmt.Sprintf("%q is shared read-only\n%s", short, seeMounts)
	case mount.Role == mounts.Hidden:
		return fmt.Sprintf("%q is hidden, since %s", short, mount.Why)
	case b.Workspace.ReadOnly != "":
		return b.readOnlyWorkspace()
	}
	return fmt.Sprintf("%q is read-only: %s", short, mount.Why)
}

// explainHidden speaks up when a command or a path names a secret, since reading
// one gives no error, only nothing.
func (b *Sandbox) explainHidden(subject string) {
	names := b.pathsIn(subject)
	for _, mount := range b.plan.View.Mounts {
		short := relative(mount.Destination, b.plan.Process.Cwd)
		if mount.Role == mounts.Hidden && slices.ContainsFunc(names, func(name string) bool { return strings.Contains("/"+name+"/", "/"+short+"/") }) {
			b.wantRevealed(mount)
			b.blocked(fmt.Sprintf("%q is hidden, since %s\nhint: to show it, pass --reveal %s", short, mount.Why, words.Join([]string{short})))
		}
	}
}

func (b *Sandbox) explainKill() {
	if b.plan.Memory != "" {
		b.blocked("a process was killed, as happens at the sandbox's memory limit of " + b.plan.Memory + "\nhint: raise --memory in SANDBOX_FLAGS")
	}
}

func (b *Sandbox) blocked(text string) {
	b.Notices.Tell(text)
	cause, _, _ := strings.Cut(text, "\n")
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.refusals, cause) && len(b.refusals) < maxBlocks {
		b.refusals = append(b.refusals, cause)
	}
}
