package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"iflow/agent"
	"iflow/internal/host/addons/agents"
	"iflow/internal/host/config"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// Connect returns a client for the model that the settings name. It makes no connection.
func Connect(cfg *config.Config, version string) (*model.Client, error) {
	return Options{Version: version}.connect(cfg)
}

func (opts Options) connect(cfg *config.Config) (*model.Client, error) {
	e, err := cfg.Endpoint()
	if err != nil {
		return nil, err
	}
	s := cfg.Model
	m := model.Config{BaseURL: e.BaseURL, Protocol: model.Protocol(e.Protocol), APIKey: e.APIKey, FetchKey: e.FetchKey, Model: e.Model,
		Effort: s.Effort, Headers: map[string]string{}, Secrets: cfg.Keys, ExtraBody: s.ExtraBody, Facts: model.Facts{Price: (*model.Price)(s.Price)},
		Proxy: s.Proxy, UserAgent: "iflow/" + opts.Version, StallTimeout: time.Duration(max(s.Timeout, 0)) * time.Millisecond}
	for name, value := range s.Headers {
		m.Headers[name] = string(value)
	}
	if limit, _ := cfg.Get("tokensLimit"); !limit.IsDefault() {
		m.Facts.Context = max(s.ContextTokens, 0)
	}
	if opts.Shared != nil {
		m.Throttle = &opts.Shared.throttle
	}
	client, err := model.New(m)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", config.ErrInvalid, err)
	}
	return client, nil
}

// ListModels returns the names of the server's models, which are not safe to show as
// they are. A server that answers but has no list gets a warning, and is no failure.
func ListModels(ctx context.Context, cfg *config.Config, version string, warn func(string)) ([]string, error) {
	client, err := Connect(cfg.With(func(c *config.Config) { c.Model.Name = "(any)" }), version)
	if err != nil {
		return nil, err
	}
	names, err := client.List(ctx)
	if err != nil && !errors.Is(err, model.ErrUnreachable) && !errors.Is(err, model.ErrAuth) && ctx.Err() == nil {
		warn(err.Error())
		return nil, nil
	}
	return names, cmp.Or(ctx.Err(), err)
}

// CheckModel makes one small request, since a list of models proves neither key nor name.
func CheckModel(ctx context.Context, cfg *config.Config, version string, warn func(string)) error {
	client, err := Connect(cfg, version)
	if err == nil {
		_, err = client.Complete(ctx, model.Request{OnNotice: warn,
			Brief: chat.Brief{System: "This is a test of the connection."}, Messages: []chat.Message{{Role: chat.User, Text: "Reply with OK."}}})
	}
	return err
}

// ChangeModel goes on with another model at the same server. If that needs other
// tools, the sandbox is restarted before its next use.
func (t *Task) ChangeModel(ctx context.Context, name string) error {
	t.working.Lock()
	defer t.working.Unlock()
	return t.useModel(ctx, t.Config().With(func(c *config.Config) { c.Model.Name = name }))
}

// useModel finds out what a model is like, and hands it to the session.
func (t *Task) useModel(ctx context.Context, cfg *config.Config) error {
	client, err := t.opts.connect(cfg)
	if err != nil {
		return err
	}
	done := t.notices.Doing("waiting for the model server to describe the model")
	facts, err := client.Describe(ctx)
	if done(); err != nil {
		return err
	}
	name := client.Name()
	if err := checkPrice(cfg, name, facts); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	traits := facts.Traits(name)
	traits.Patches = traits.Patches && t.Session.Policy().Offers(policy.PatchTool)
	if t.box.Load() != nil && traits != t.traits {
		t.notices.Say("this model needs other tools, so the sandbox restarts and background jobs end")
		t.restart = true
	}
	subagents := cfg.Definitions.Agents
	if traits.Small { // it gets only the tools that it needs, and the agents that the user has written
		subagents = slices.DeleteFunc(slices.Clone(subagents), func(a agents.Agent) bool { return a.Origin == "" })
	}
	t.Session.SetModel(t.recorder.Model(client, name), name, facts.Window(), subagents)
	t.window, t.traits = facts.Window(), traits
	t.config.Store(cfg)
	return nil
}

func unpriced(model string) hint.Cause {
	return hint.Errorf("%w: there is a cost limit, but the price of %.200q is not known", config.ErrInvalid, model)
}

func checkPrice(cfg *config.Config, name string, facts model.Facts) error {
	if cfg.Model.MaxCost == nil || facts.Price != nil {
		return nil
	}
	return unpriced(name).
		Try(`give it in dollars for a million tokens, as in IFLOW_MODEL_PRICE='{"input": 3, "output": 15}', or use --max-turns`)
}

// openSession checks the policy and the model's settings, and begins or resumes a conversation.
func (t *Task) openSession() error {
	cfg := t.Config()
	rules, warnings, err := cfg.Policy()
	for _, warning := range slices.Concat(warnings, cfg.Definitions.Problems) {
		t.notices.Warn(warning)
	}
	if err != nil {
		return err
	}
	client, err := t.opts.connect(cfg)
	if err != nil {
		return err
	}
	t.recorder, t.hooks = t.startTelemetry(), t.newHooks()

	options := sessionSettings(cfg, rules)
	options.Model, options.ModelName, options.Earlier = client, client.Name(), t.opts.earlier
	options.Workplace, options.Hooks, options.Addons, options.Remember = workplace{t}, t.hooks, t.addons, t.Remember
	options.Dir, options.Steering = cfg.Inside(cfg.Dir), t.opts.Steering
	options.Delegate = func(ctx context.Context, host agent.Host) error { return t.box.Load().Delegate(ctx, host) }
	options.Emit = t.recorder.Observe(t.opts.Frontend.Show)
	options.Instructions = t.instructions
	options.Save = func(messages []chat.Message) error { return t.log.Save(messages) }
	if t.opts.Shared != nil {
		options.Budget = &t.opts.Shared.Budget
	}
	if t.person != nil {
		options.Approver, options.Interviewer = t.person.Approve, t.person.Interview
	}
	t.Session = session.New(options)
	if t.use(t.Conversations().NewAs(cmp.Or(t.opts.Conversation, uuid.New()))); t.opts.Resume != "" {
		if err := t.Resume(t.opts.Resume); err != nil {
			t.recorder.Close()
			return err
		}
	}
	t.recordSetup(client.Name())
	return nil
}

func sessionSettings(cfg *config.Config, rules policy.Policy) session.Options {
	options := session.Options{Policy: rules, OtherDirs: cfg.Sandbox.IncludeDirs, MaxTurns: cfg.Model.MaxTurns, MaxCost: *cmp.Or(cfg.Model.MaxCost, new(0.0)),
		CompressAt: cfg.Model.CompressAt, Summarize: map[string]int{}, Conseca: cfg.Security.Conseca, AskEachTime: cfg.Security.DisableAlwaysAllow,
		ApprovalLog: cfg.Project.Record("audit.jsonl"), Redact: cfg.Redact}
	if cfg.Security.PermanentApproval {
		options.ApprovalsFile = cfg.ApprovalsFile()
	}
	const usualBudget = 2000
	for tool, summary := range cfg.Model.Summarize {
		options.Summarize[tool] = cmp.Or(summary.TokenBudget, usualBudget)
	}
	return options
}

func (t *Task) closeSession() {
	t.closeLog()
	t.recorder.Close()
	if age := t.Config().Records.MaxAge(); age > 0 {
		t.Conversations().Expire(time.Now().Add(-age))
	}
}
