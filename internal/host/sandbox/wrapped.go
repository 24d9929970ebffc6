package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"iflow/internal/guest/native"
	"iflow/internal/host/program"
	"iflow/internal/host/project"
	"iflow/internal/host/userenv/toolchains"
	"iflow/internal/host/wrap"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/untrusted"
	"iflow/runner"
)

// Wrapped is another vendor's agent, and what its run has to go with. The sandbox must be on.
type Wrapped struct {
	Agent *wrap.Agent
	Run   wrap.Run
}

// prepare makes the plan. An image is lent the host's copy of a wrapped agent, which the
// providers that use the host's system see anyway.
func (b *Sandbox) prepare(ctx context.Context, options runner.Options, in *instance) (*runner.Plan, error) {
	named := func(p runner.Provider) bool { return p.Name == options.Provider && !p.Images }
	if b.Wrapped == nil || b.Workspace.Far || runtime.GOOS != "linux" || slices.ContainsFunc(runner.Providers(), named) {
		return runner.Prepare(ctx, options)
	}
	loan, found := b.lend(options)
	if !found {
		return runner.Prepare(ctx, options)
	}
	lending := options
	lending.Mounts.Granted = slices.Clone(options.Mounts.Granted)
	for _, part := range loan.Parts {
		grant := project.Grant{Kind: project.Mount, Value: part.Path + ":" + part.At, Source: "your copy of " + b.Wrapped.Agent.Program}
		lending.Mounts.Granted = append(lending.Mounts.Granted, grant)
	}
	plan, err := runner.Prepare(ctx, lending)
	if err != nil || plan.Provider.Images {
		in.lent = loan.Argv
		return plan, err
	}
	plan.Close()
	options.Provider = plan.Provider.Name
	return runner.Prepare(ctx, options)
}

func (b *Sandbox) lend(options runner.Options) (toolchains.Loan, bool) {
	request := options.Mounts
	host := toolchains.Host{Home: request.Home, Getenv: os.Getenv, System: native.SystemTrees, Workspace: b.Workspace.Folders,
		Private: slices.Concat([]string{options.State}, request.Private, request.Keys), Hidden: request.Hidden}
	loan, found := toolchains.Lend(host, b.Wrapped.Agent.Program, func(name string) (string, error) { return untrusted.LookPath(name, b.Workspace.Folders) })
	noMountCanName := func(part toolchains.Part) bool { return strings.ContainsAny(part.Path+part.At, ":,") }
	return loan, found && !slices.ContainsFunc(loan.Parts, noMountCanName)
}

// AgentCommand returns the one that starts the wrapped agent, with the user's arguments. It
// takes the sandbox's own copy, and then the host's. One in the sandbox's home folder comes last,
// since any earlier run could have put it there.
func (b *Sandbox) AgentCommand(ctx context.Context, args []string) (link.Command, error) {
	a := b.Wrapped.Agent
	if b.plan.Network == runner.Closed {
		return link.Command{}, hint.Errorf("%w: the Seatbelt profile allows no network at all, so %s could not reach its model", ErrStart, a.Name).Try("unset SEATBELT_PROFILE")
	}
	argv := []string{a.Program}
	own, err := b.locate(ctx, a.Program)
	switch {
	case err != nil:
		return link.Command{}, err
	case b.lent != nil && (own == "" || strings.HasPrefix(own, b.plan.Home+"/")):
		argv = b.lent
	case own == "":
		return link.Command{}, b.notInstalled()
	}
	return link.Command{Argv: slices.Concat(argv, b.launch.Args, args), Env: b.launch.Env}, nil
}

// locate returns the path at which the sandbox has a program, or nothing.
func (b *Sandbox) locate(ctx context.Context, name string) (string, error) {
	var found program.Tail
	status, err := b.guest.Exec(ctx, link.Command{Argv: []string{"sh", "-c", `command -v "$0"`, name}}, link.Stdio{Out: &found})
	if err != nil || status != 0 {
		return "", b.stopped(err)
	}
	return strings.TrimSpace(found.Lines(1)), nil
}

func (b *Sandbox) notInstalled() error {
	a := b.Wrapped.Agent
	if b.plan.Image == "" {
		return hint.Errorf("%w: %s is not on your PATH, or leads to where the sandbox cannot look", ErrStart, a.Program).
			Try("put its folder on PATH, or install it: %s", a.Install)
	}
	return hint.Errorf("%w: %s does not have %s, and this machine has no copy to lend it", ErrStart, b.plan.Image, a.Program).Try("%s", b.howToInstall())
}

func (b *Sandbox) howToInstall() string {
	if !b.plan.Provider.Images {
		return "install it in that container: " + b.Wrapped.Agent.Install
	}
	return fmt.Sprintf("put these lines in ~/.iflow/sandbox.Dockerfile, and run iflow sandbox build:\n  FROM %s\n  RUN %s",
		cmp.Or(b.Config.Sandbox.Image, "iflow-cli-sandbox"), b.Wrapped.Agent.Install)
}

// ExplainAgent follows the wrapped agent's exit, with the command that started it.
func (b *Sandbox) ExplainAgent(command link.Command, status int) {
	const cannotRun, notFound = 126, 127
	if b.lent != nil && command.Argv[0] == b.lent[0] && (status == cannotRun || status == notFound) {
		b.Notices.Warn(fmt.Sprintf("this machine's copy of %s does not run in %s\nhint: pass -s native, or %s", b.Wrapped.Agent.Program, b.plan.Image, b.howToInstall()))
	}
}

// Refused tells the user, and the report, of a request that the host has not passed on to a vendor.
func (b *Sandbox) Refused(why error) {
	if len(b.Blocked()) < maxBlocks {
		b.blocked(why.Error())
	}
}
