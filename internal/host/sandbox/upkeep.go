package sandbox

import (
	"context"
	"errors"
	"io"
	"sync"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/runner"
)

// Status is whether one provider can be used.
type Status struct {
	Provider string
	// Problem is why not, with the remedy.
	Problem error
}

// outside returns the options for a job that mounts nothing, and so may be done
// in any folder, the home folder too.
func outside(options Options) runner.Options {
	b := newSandbox(options)
	engine := b.engineOptions()
	if b.Workspace.Unfit != nil {
		engine.Mounts.Folders = []*survey.Folder{}
	}
	return engine
}

// Check tries every provider.
func Check(ctx context.Context, options Options) []Status {
	providers, engine := runner.Providers(), outside(options)
	statuses := make([]Status, len(providers))
	var checks sync.WaitGroup
	for i, provider := range providers {
		checks.Go(func() { statuses[i] = Status{provider.Name, provider.Check(ctx, engine)} })
	}
	checks.Wait()
	return statuses
}

// Prune is [runner.Prune] for the user's settings. It prunes the stages too.
func Prune(ctx context.Context, options Options, all bool, report func(string)) error {
	return errors.Join(runner.Prune(ctx, outside(options), all, report), workspace.PruneStages(options.Config, all))
}

// Build builds the project's image, or else the default one, and returns its name.
func Build(ctx context.Context, options Options) (string, error) {
	if options.Config.Sandbox.Choice.Off {
		return "", failedStart(ctx, hint.Errorf("the sandbox is off, so there is no image to build").Try("pass -s docker or -s podman"))
	}
	options.Config = options.Config.With(func(c *config.Config) { c.SandboxVariables.Build = true })
	_, plan, err := prepare(ctx, options, false)
	if err != nil {
		return "", err
	}
	defer plan.Close()
	if !plan.Provider.Images {
		return "", failedStart(ctx, hint.Errorf("the %s provider runs no images", plan.Provider.Name).Try("pass -s docker or -s podman"))
	}
	return plan.Image, nil
}

// Rehearse says why no sandbox could be planned from the settings, if so.
func Rehearse(ctx context.Context, options Options) error { return Explain(ctx, options, io.Discard) }

// CheckGate is the part of [Rehearse] for hosts, ports and logins. It asks no provider, and fetches no credential.
func CheckGate(ctx context.Context, options Options) error {
	b := newSandbox(options)
	if err := b.newGate(); err != nil || b.gate == nil {
		return err
	}
	return errors.Join(b.grantedLogins(func(name string) error { return b.rehearseLogin(ctx, name) }), b.gate.Close())
}

// prepare makes a plan that is not going to be started.
func prepare(ctx context.Context, options Options, rehearse bool) (b *Sandbox, plan *runner.Plan, err error) {
	var request runner.Options
	b = newSandbox(options)
	if err = b.newGate(); err == nil && rehearse {
		err = b.grantedLogins(func(name string) error { return b.rehearseLogin(ctx, name) })
	}
	if err == nil {
		request, err = b.runnerOptions(ctx)
	}
	if err == nil {
		request.Rehearse = rehearse
		plan, err = runner.Prepare(ctx, request)
	}
	if err != nil {
		return nil, nil, failedStart(ctx, err)
	}
	return b, plan, nil
}
