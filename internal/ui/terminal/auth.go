package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"iflow/internal/host/model"
	"iflow/internal/shared/chat"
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

// chooseEndpoint asks for an endpoint until one works, and saves that.
func (a *app) chooseEndpoint(ctx context.Context) error {
	var address string // as last typed, to be corrected
	for {
		endpoint, err := a.askEndpoint(ctx, &address)
		if err == nil {
			err = a.check(ctx, endpoint)
		}
		if err == nil {
			return a.saveEndpoint(endpoint)
		}
		if ctx.Err() != nil || errors.Is(err, screen.ErrDismissed) {
			return err
		}
		cause, _ := hint.Split(err) // which names variables, not these questions
		a.screen.Print(screen.Failure(hint.Errorf("%s", cause).Try("nothing was saved; correct it, or press Esc")))
	}
}

func (a *app) askEndpoint(ctx context.Context, address *string) (model.Config, error) {
	var offers []offer[preset]
	for _, p := range presets {
		offers = append(offers, choice(p, p.name, p.url))
	}
	p, err := choose(ctx, a, screen.Question{Title: "Where is your model?", Expected: true}, offers...)
	endpoint := model.Config{BaseURL: p.url, Proxy: a.cfg.Model.Proxy, UserAgent: a.Run.UserAgent}
	if err == nil && p.url == "" {
		*address, err = a.askText(ctx, screen.Question{Title: "The server's address", Text: *address, Placeholder: "http://localhost:8000/v1"})
		if endpoint.BaseURL = *address; err == nil && !strings.HasPrefix(*address, "http://") && !strings.HasPrefix(*address, "https://") {
			err = errors.New("the server's address: it must begin with http:// or https://")
		}
	}
	if err == nil && !p.local {
		endpoint.APIKey, err = a.askText(ctx, screen.Question{Title: "Your API key", Secret: true, Placeholder: "Leave it empty if the server needs none",
			Body: prose("It is saved in " + a.tilde(a.cfg.UserFile()) + ", which only you can read, and never enters the sandbox.")})
	}
	if err == nil {
		endpoint.Model, err = a.askModel(ctx, endpoint)
	}
	return endpoint, err
}

// askModel offers the server's own list, if it has one.
func (a *app) askModel(ctx context.Context, endpoint model.Config) (string, error) {
	a.screen.Doing("Asking the server for its models")
	names, err := model.List(ctx, endpoint)
	if errors.Is(err, model.ErrUnreachable) || errors.Is(err, model.ErrAuth) || ctx.Err() != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	if err != nil {
		a.warn(err.Error())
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

// check makes one small request, since a list of models proves neither key nor name.
func (a *app) check(ctx context.Context, endpoint model.Config) error {
	a.screen.Doing("Checking the model")
	client, err := model.New(endpoint)
	if err == nil {
		_, err = client.Complete(ctx, model.Request{OnNotice: a.warn,
			Brief: chat.Brief{System: "This is a test of the connection."}, Messages: []chat.Message{{Role: chat.User, Text: "Reply with OK."}}})
	}
	return err
}

// saveEndpoint clears the old key first, so that no failure pairs it with the new server.
func (a *app) saveEndpoint(endpoint model.Config) error {
	cfg := a.cfg
	if err := cfg.Save("apiKey", ""); err != nil {
		return err
	}
	if err := os.Chmod(cfg.UserFile(), 0o600); err != nil {
		return err
	}
	for _, setting := range [][2]string{{"baseUrl", endpoint.BaseURL}, {"modelName", endpoint.Model}, {"apiKey", endpoint.APIKey}} {
		if err := a.save(setting[0], setting[1]); err != nil {
			return err
		}
	}
	cfg.Model.BaseURL, cfg.Model.APIKey, cfg.Model.Name = endpoint.BaseURL, endpoint.APIKey, endpoint.Model
	fresh, err := a.Load()
	if err != nil {
		return err
	}
	cfg.Keys, cfg.KeyFiles = append(cfg.Keys, fresh.Keys...), fresh.KeyFiles
	a.note(fmt.Sprintf("%s answers. Saved in %s.", plain.Line(endpoint.Model, 80), a.tilde(cfg.UserFile())))
	return nil
}

func (a *app) auth(ctx context.Context, _ string) error {
	if err := a.chooseEndpoint(ctx); err != nil {
		return err
	}
	return a.run.Load().ChangeModel(ctx)
}

func (a *app) model(ctx context.Context, name string) error {
	endpoint, err := a.cfg.Endpoint()
	if err == nil && name == "" {
		name, err = a.askModel(ctx, endpoint)
	}
	if err != nil || name == "" {
		return err
	}
	before := a.cfg.Model.Name
	a.cfg.Model.Name = name
	if err := a.run.Load().ChangeModel(ctx); err != nil {
		a.cfg.Model.Name = before
		return err
	}
	a.note("The model is " + name + " for this run. To keep it: /settings modelName " + name)
	return nil
}
