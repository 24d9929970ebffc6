package login

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"iflow/internal/shared/hint"
)

// Definition is a login as the user's settings have it.
type Definition struct {
	URL string `json:"url,omitempty"`
	// Env names the variable that has the token, or Command prints it.
	Env     string   `json:"env,omitempty"`
	Command string   `json:"command,omitempty"`
	Methods []string `json:"methods,omitempty"`
	Paths   []string `json:"paths,omitempty"`
	Header  string   `json:"header,omitempty"`
}

// Sources reach the user's own environment and shell.
type Sources struct {
	Getenv func(name string) string
	Run    func(ctx context.Context, command string) (string, error)
}

// Build checks the definition, and fetches nothing. Its errors quote no value that could be a misplaced token.
func (d Definition) Build(name string, sources Sources) (*Login, error) {
	address, err := url.Parse(strings.TrimSpace(d.URL))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" || address.User != nil || address.RawQuery != "" {
		return nil, hint.Errorf("its url is not a web address without a password or a query").Try("write one such as https://api.corp.example")
	}
	rule := Rule{URL: address}
	if rule.Routes, err = d.routes(rule.base()); err != nil {
		return nil, err
	}
	if rule.Credential, err = d.credential(sources); err != nil {
		return nil, err
	}
	l := &Login{Name: name, Rules: []Rule{rule}}
	if d.Env != "" {
		l.Env = []string{d.Env + "=" + Placeholder}
	}
	return l, nil
}

var patternEscaper = strings.NewReplacer(`[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func (d Definition) routes(base string) (routes []Route, err error) {
	methods := Reads.Methods
	if d.Methods != nil {
		methods = nil
	}
	// TRACE is left out, since it would return the credential.
	known := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	for _, method := range d.Methods {
		if methods = append(methods, strings.ToUpper(strings.TrimSpace(method))); !slices.Contains(known, methods[len(methods)-1]) {
			return nil, hint.Errorf("%.20q is not a method that a login can have", method).Try("list some of %s", strings.Join(known, ", "))
		}
	}
	if len(methods) == 0 || d.Paths != nil && len(d.Paths) == 0 {
		return nil, hint.Errorf("its list of methods or paths is empty, so it would allow nothing").Try("fill the list in, or remove it")
	}
	if d.Paths == nil {
		return []Route{{methods, "/**"}}, nil
	}
	for _, written := range d.Paths {
		p, err := normalize(strings.TrimSpace(written))
		rest, ok := beneath(base, p.split)
		if err != nil || !ok || strings.ContainsAny(written, "?#") {
			return nil, hint.Errorf("%.80q is not a path beneath its url", written).Try("write each path in full and without a query, as in %s/projects", base)
		}
		routes = append(routes, Route{methods, patternEscaper.Replace(strings.TrimSuffix(rest, "/**")) + "/**"})
	}
	return routes, nil
}

func (d Definition) credential(sources Sources) (*Credential, error) {
	secret, err := d.form()
	if err != nil {
		return nil, err
	}
	fetch := func(source func(context.Context) (string, error), missing string) func(context.Context) (Secret, error) {
		return func(ctx context.Context) (Secret, error) {
			token, err := source(ctx)
			if token = strings.TrimSpace(token); err == nil && token == "" {
				err = errors.New(missing)
			}
			return secret(token), err
		}
	}
	switch {
	case (d.Env == "") == (d.Command == ""):
		return nil, hint.Errorf("it needs either env or command").Try(`name the variable that has the token, as in "env": "CORP_TOKEN", or a command that prints it`)
	case d.Command != "":
		return &Credential{Source: "its command", Remedy: "sign in again, and see that the command prints the token alone",
			Fetch: fetch(func(ctx context.Context) (string, error) { return sources.Run(ctx, d.Command) }, "it printed nothing")}, nil
	case !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(d.Env):
		return nil, hint.Errorf("its env is not the name of a variable").Try(`write the name alone, as in "env": "CORP_TOKEN"`)
	}
	return &Credential{Source: "the variable " + d.Env, Remedy: "export a valid token as " + d.Env + " before you start iflow",
		Fetch: fetch(func(context.Context) (string, error) { return sources.Getenv(d.Env), nil }, "it is not set")}, nil
}

// form reads the header: a name alone, or "NAME: VALUE" with {token} in the value.
func (d Definition) form() (func(token string) Secret, error) {
	name, value, templated := strings.Cut(d.Header, ":")
	if name = strings.TrimSpace(name); !templated && (name == "" || strings.EqualFold(name, "Authorization")) {
		return Bearer, nil
	}
	prefix, suffix, hasToken := strings.Cut(strings.TrimSpace(value), "{token}")
	if !httpguts.ValidHeaderFieldName(name) || templated && !hasToken {
		return nil, hint.Errorf("its header is neither a name nor a line with {token} in it").Try(`write "X-Api-Key", or "Authorization: token {token}"`)
	}
	return func(token string) Secret { return InHeader(name, prefix, token, suffix) }, nil
}
