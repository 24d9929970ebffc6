package egress

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/untrusted"
)

const githubName = "@github"

// ghPatience leaves gh the time to have a key ring unlocked.
const ghPatience = time.Minute

// githubLogin lets gh read through the API of the host that it would use.
func githubLogin(h host) (*login.Login, error) {
	site := cmp.Or(h.first("GH_HOST").Value, "github.com")
	api, graphQL, variables := &url.URL{Scheme: "https", Host: "api." + site}, "/graphql", []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if site != "github.com" && !strings.HasSuffix(site, ".ghe.com") {
		api, variables = &url.URL{Scheme: "https", Host: site, Path: "/api"}, []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}

	const remedy = "run gh auth login, or export a token as "
	var credential *login.Credential
	if token := h.first(variables...); token.Value != "" {
		credential = login.Fixed(login.Bearer(strings.TrimSpace(token.Value)), "the variable "+token.Source, "export a valid token as "+token.Source)
	} else if gh, err := untrusted.LookPath("gh", h.writable); err != nil {
		return nil, hint.Errorf("gh is not installed, and %s is not set", variables[0]).Try("install gh and %s%s", remedy, variables[0])
	} else {
		credential = &login.Credential{Source: "gh auth token", Remedy: remedy + variables[0], Fetch: func(ctx context.Context) (login.Secret, error) {
			ctx, cancel := context.WithTimeoutCause(ctx, ghPatience, fmt.Errorf("it took more than %v", ghPatience))
			defer cancel()
			token, err := program.Program{Argv: []string{gh}, Dir: h.safeDir(), Env: untrusted.TrimPath(h.env, h.writable)}.Output(ctx, "auth", "token", "--hostname="+site)
			return login.Bearer(token), err
		}}
	}
	return &login.Login{
		Name: githubName,
		Rules: []login.Rule{{URL: api, Credential: credential, Routes: []login.Route{login.Reads, {Methods: []string{http.MethodPost}, Path: graphQL}},
			Handle: func(w http.ResponseWriter, r *http.Request, pass http.Handler) error {
				if r.Method != http.MethodPost && strings.HasPrefix(strings.ToLower(r.URL.Path), api.Path+graphQL) {
					return errors.New("it takes GraphQL only by POST")
				}
				return passIfReading(w, r, pass)
			}}},
		Notes: []string{"it can read all that your token can, in every repository and organization, and changes nothing"},
		Env:   []string{variables[0] + "=" + login.Placeholder, "GH_HOST=" + site, "GH_NO_UPDATE_NOTIFIER=1"},
	}, nil
}

// The limits are far above those of any query that gh sends.
const maxQueryBytes, maxQueryTokens = 1 << 20, 20_000

// passIfReading sends a GraphQL request on as it was understood here, so that the server
// cannot find another query in it.
func passIfReading(w http.ResponseWriter, r *http.Request, pass http.Handler) error {
	if r.Method == http.MethodPost {
		body, err := readingQuery(http.MaxBytesReader(w, r.Body, maxQueryBytes))
		if err != nil {
			return err
		}
		login.SetBody(r, body)
		r.URL.RawQuery = ""
		r.Header.Set("Content-Type", "application/json")
		r.Header.Del("Content-Encoding")
	}
	pass.ServeHTTP(w, r)
	return nil
}

func readingQuery(body io.Reader) ([]byte, error) {
	var request struct {
		Query     string          `json:"query"`
		Operation string          `json:"operationName,omitempty"`
		Variables json.RawMessage `json:"variables,omitempty"`
	}
	if err := json.NewDecoder(body).Decode(&request); err != nil {
		return nil, fmt.Errorf("its body is not one GraphQL request: %w", err)
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: request.Query}, maxQueryTokens)
	if err != nil {
		return nil, fmt.Errorf("its query cannot be read: %.200s", err.Error())
	}
	for _, operation := range document.Operations {
		if operation.Operation != ast.Query {
			return nil, fmt.Errorf("it only reads, and this is a GraphQL %s", operation.Operation)
		}
	}
	return json.Marshal(request)
}
