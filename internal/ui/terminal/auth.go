package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/screen"
)

// preset is a well-known server. A local one needs no key.
type preset struct {
	name, url string
	local     bool
}

var presets = []preset{
	{name: "OpenAI", url: "https://api.openai.com/v1"},
	{name: "Google Gemini", url: "https://generativelanguage.googleapis.com/v1beta/openai"},
	{name: "Anthropic", url: "https://api.anthropic.com"},
	{name: "OpenRouter", url: "https://openrouter.ai/api/v1"},
	{name: "DeepSeek", url: "https://api.deepseek.com/v1"},
	{name: "Alibaba Model Studio", url: "https://dashscope.aliyuncs.com/compatible-mode/v1"},
	{name: "Ollama", url: "http://localhost:11434/v1", local: true},
	{name: "LM Studio", url: "http://localhost:1234/v1", local: true},
	{name: "llama.cpp", url: "http://localhost:8080/v1", local: true},
	{name: "Another OpenAI-compatible server"},
}

// ChooseModel implements [task.Person].
func (a *app) ChooseModel(ctx context.Context, cfg *config.Config, lack error) (*config.Config, error) {
	cause, _ := hint.Split(lack)
	a.note("iflow needs a model: " + strings.TrimPrefix(cause, "model: ") + ".")
	chosen, err := a.chooseEndpoint(ctx, cfg)
	if err != nil {
		return nil, errors.Join(lack, ignoreDismissal(err))
	}
	return chosen, nil
}

// chooseEndpoint asks for an endpoint until one works, saves it, and returns cfg with it.
func (a *app) chooseEndpoint(ctx context.Context, cfg *config.Config) (*config.Config, error) {
	var address string // as last typed, to be corrected
	for {
		chosen, err := a.askEndpoint(ctx, cfg, &address)
		if err == nil {
			a.screen.Doing("Checking the model")
			err = task.CheckModel(ctx, chosen, a.Task.Version, a.warn)
		}
		if err == nil {
			return a.saveEndpoint(chosen)
		}
		if ctx.Err() != nil || errors.Is(err, screen.ErrDismissed) {
			return nil, err
		}
		cause, _ := hint.Split(err) // which names variables, not these questions
		a.screen.Print(screen.Failure(hint.Errorf("%s", cause).Try("nothing was saved; correct it, or press Esc")))
	}
}

func (a *app) askEndpoint(ctx context.Context, cfg *config.Config, address *string) (*config.Config, error) {
	var offers []offer[preset]
	for _, p := range presets {
		offers = append(offers, choice(p, p.name, p.url))
	}
	p, err := choose(ctx, a, screen.Question{Title: "Where is your model?", Expected: true}, offers...)
	endpoint := config.Endpoint{BaseURL: p.url}
	if err == nil && p.url == "" {
		*address, err = a.askText(ctx, screen.Question{Title: "The server's address", Text: *address, Placeholder: "http://localhost:8000/v1"})
		if endpoint.BaseURL = *address; err == nil && !strings.HasPrefix(*address, "http://") && !strings.HasPrefix(*address, "https://") {
			err = errors.New("the server's address: it must begin with http:// or https://")
		}
	}
	if err == nil && !p.local {
		endpoint.APIKey, err = a.askText(ctx, screen.Question{Title: "Your API key", Secret: true, Placeholder: "Leave it empty if the server needs none",
			Body: prose("It is saved in " + a.tilde(a.cfg().UserFile()) + ", which only you can read, and never enters the sandbox.")})
	}
	if err == nil {
		endpoint.Model, err = a.askModel(ctx, cfg.WithEndpoint(endpoint))
	}
	return cfg.WithEndpoint(endpoint), err
}

// askModel offers the server's own list, if it has one.
func (a *app) askModel(ctx context.Context, cfg *config.Config) (string, error) {
	a.screen.Doing("Asking the server for its models")
	endpoint, _ := cfg.Endpoint() // it may have no model yet
	names, err := task.ListModels(ctx, cfg, a.Task.Version, a.warn)
	if err != nil {
		return "", err
	}
	if len(names) > 0 {
		var offers []offer[string]
		for _, name := range names {
			offers = append(offers, choice(name, name, ""))
		}
		q := screen.Question{Title: "Which model?", Expected: true, Default: slices.Index(names, endpoint.Model)}
		if name, err := choose(ctx, a, q, append(offers, choice("", "Another", ""))...); name != "" || err != nil {
			return name, err
		}
	}
	return a.askText(ctx, screen.Question{Title: "The model's name", Text: endpoint.Model})
}

// saveEndpoint clears the old key first, so that no failure pairs it with the new server.
func (a *app) saveEndpoint(cfg *config.Config) (*config.Config, error) {
	if err := cfg.Save("apiKey", ""); err != nil {
		return nil, err
	}
	if err := os.Chmod(cfg.UserFile(), 0o600); err != nil {
		return nil, err
	}
	for _, setting := range [][2]string{{"baseUrl", cfg.Model.BaseURL}, {"modelName", cfg.Model.Name}, {"apiKey", cfg.Model.APIKey}} {
		if err := a.save(setting[0], setting[1]); err != nil {
			return nil, err
		}
	}
	fresh, err := cfg.Reload()
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"apiKeyCommand", "modelHeaders", "modelProtocol"} {
		if old, _ := fresh.Get(key); !old.IsDefault() {
			a.warn(fmt.Sprintf("%s is set by %s, and will apply to this server too from the next start", key, a.tilde(old.Origin)))
		}
	}
	a.note(fmt.Sprintf("%s answers. Saved in %s.", plain.Line(cfg.Model.Name, 80), a.tilde(cfg.UserFile())))
	return cfg.With(func(c *config.Config) { c.Keys, c.KeyFiles = slices.Concat(c.Keys, fresh.Keys), fresh.KeyFiles }), nil
}

func (a *app) auth(ctx context.Context, _ string) error {
	cfg, err := a.chooseEndpoint(ctx, a.cfg())
	if err != nil {
		return err
	}
	return a.reopen(ctx, cfg)
}

func (a *app) model(ctx context.Context, name string) (err error) {
	if name == "" {
		name, err = a.askModel(ctx, a.cfg())
	}
	if err != nil || name == "" {
		return err
	}
	if err = a.task.Load().ChangeModel(ctx, name); err == nil {
		a.note("The model is " + name + " for this run. To keep it: /settings modelName " + name)
	}
	return err
}
