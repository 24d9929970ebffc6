package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"iflow/internal/host/project/state"
)

const grantVersion = 1

// grant is what a sign-in leaves: a token, and the means to renew it.
type grant struct {
	ClientID     string           `json:"clientId"`
	ClientSecret string           `json:"clientSecret,omitempty"`
	TokenURL     string           `json:"tokenUrl"`
	AuthStyle    oauth2.AuthStyle `json:"authStyle"`
	Token        *oauth2.Token    `json:"token"`
	// Resource is the server that the token was asked for. The first release did not keep it.
	Resource string `json:"resource,omitempty"`
}

// Registration says as whom to sign in. The zero value registers a new client.
type Registration struct {
	ClientID, ClientSecret string
	// RedirectURI is on the loopback. By default it has any free port.
	RedirectURI string
	Scopes      []string
}

// SignIn gets an OAuth token, with the user's consent at the address that visit
// is given, and saves it for [Dial].
func (r Remote) SignIn(ctx context.Context, as Registration, visit func(address string)) error {
	redirect, listener, err := listenForRedirect(as.RedirectURI)
	if err != nil {
		return err
	}
	defer listener.Close()

	var granted *grant
	var resource string
	config := &auth.AuthorizationCodeHandlerConfig{
		Client: r.Client, RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if address, err := url.Parse(args.URL); err == nil {
				resource = address.Query().Get("resource")
			}
			return awaitRedirect(ctx, listener, args.URL, visit)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			granted = &grant{c.ClientID, c.ClientSecret, c.Endpoint.TokenURL, c.Endpoint.AuthStyle, token, resource}
			return oauth2.StaticTokenSource(token), nil
		},
	}
	as.apply(config)
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	challenge, err := r.challenge(ctx)
	if err != nil {
		return err
	}
	defer challenge.Body.Close()
	if err := handler.Authorize(ctx, challenge.Request, challenge); err != nil {
		return err
	}
	if granted == nil {
		return fmt.Errorf("it answers %s, and offers no sign-in", challenge.Status)
	}
	return state.Save(r.TokenFile, grantVersion, granted)
}

func (as Registration) apply(config *auth.AuthorizationCodeHandlerConfig) {
	if as.Scopes != nil {
		config.ScopeFilter = func([]string) []string { return as.Scopes }
	}
	if as.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "iflow", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: as.ClientID}
	if as.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: as.ClientSecret}
	}
}

// challenge returns the server's answer to a stranger, which says where to sign in.
func (r Remote) challenge(ctx context.Context) (*http.Response, error) {
	b, err := r.bearer()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, err
	}
	if r.Transport == SSE {
		req.Method, req.Body, req.ContentLength = http.MethodGet, nil, 0
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	res, err := b.RoundTrip(req)
	if err == nil {
		res.Body.Close() // it may be a stream that never ends
		res.Body = http.NoBody
	}
	return res, err
}

func listenForRedirect(uri string) (string, net.Listener, error) {
	u, err := url.Parse(cmp.Or(uri, "http://127.0.0.1:0/callback"))
	if err != nil || u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return "", nil, fmt.Errorf("oauth.redirectUri: %q is not an http:// address on the loopback", uri)
	}
	listener, err := net.Listen("tcp", u.Host)
	if err == nil && u.Port() == "0" {
		u.Host = listener.Addr().String()
	}
	return u.String(), listener, err
}

// awaitRedirect waits for the browser to come back from address. A request with
// another state is not that browser's, and ends nothing.
func awaitRedirect(ctx context.Context, listener net.Listener, address string, visit func(string)) (*auth.AuthorizationResult, error) {
	asked, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Query().Get("state") != asked.Query().Get("state") {
			http.NotFound(w, req)
			return
		}
		fmt.Fprintln(w, "You can close this page and return to iflow.")
		select {
		case answers <- req.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	visit(address)
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Has("error") {
			return nil, fmt.Errorf("the sign-in was refused: %s %s", answer.Get("error"), answer.Get("error_description"))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	}
}

// savedTokens returns nil if the user has not signed in.
func (r Remote) savedTokens(ctx context.Context) (oauth2.TokenSource, error) {
	g, err := state.Load[grant](r.TokenFile, grantVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return oauth2.ReuseTokenSource(g.Token, renewer{context.WithValue(ctx, oauth2.HTTPClient, r.Client), r.TokenFile}), err
}

// renewer goes by the file each time, since another run may have spent the
// refresh token and saved its successor.
type renewer struct {
	ctx  context.Context
	file string
}

func (r renewer) Token() (*oauth2.Token, error) {
	g, err := state.Load[grant](r.file, grantVersion)
	switch {
	case err != nil || g.Token.Valid():
		return g.Token, err
	case g.Token == nil || g.Token.RefreshToken == "":
		return nil, ErrUnauthorized
	}
	// Of the library's ways to ask for a token, only this one takes further parameters.
	config := clientcredentials.Config{ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}}}
	if g.Resource != "" {
		config.EndpointParams.Set("resource", g.Resource)
	}
	if g.Token, err = config.Token(r.ctx); err != nil {
		return nil, err
	}
	return g.Token, state.Save(r.file, grantVersion, g)
}
