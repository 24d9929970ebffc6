package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"iflow/internal/host/project/state"
)

// guarded serves an MCP server and its authorization server. The first token is
// as good as expired, so only a client that renews it gets in.
func guarded(t *testing.T) string {
	var challenge atomic.Value
	mux := http.NewServeMux()
	address := serve(t, mux)
	answer := func(pattern string, status int, body string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	answer("/resource", http.StatusOK, fmt.Sprintf(`{"resource": "%s/mcp", "authorization_servers": [%[1]q]}`, address))
	answer("/.well-known/oauth-authorization-server", http.StatusOK, fmt.Sprintf(`{"issuer": %q, "authorization_endpoint": "%[1]s/authorize",
		"token_endpoint": "%[1]s/token", "registration_endpoint": "%[1]s/register", "code_challenge_methods_supported": ["S256"]}`, address))
	answer("/register", http.StatusCreated, `{"client_id": "registered"}`)
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		challenge.Store(r.FormValue("code_challenge"))
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=code&state="+r.FormValue("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.FormValue("code") == "code" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == challenge.Load():
			fmt.Fprint(w, `{"access_token": "first", "refresh_token": "renew", "expires_in": 1}`)
		case r.FormValue("refresh_token") == "renew" && r.FormValue("grant_type") == "refresh_token" && r.FormValue("resource") == address+"/mcp":
			fmt.Fprint(w, `{"access_token": "second", "refresh_token": "next", "expires_in": 3600}`)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	server := handlerOf(newServer("a"))
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer second" {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/resource"`, address))
		w.WriteHeader(http.StatusUnauthorized)
	})
	return address + "/mcp"
}

func TestSignIn(t *testing.T) {
	remote := remoteAt(t, guarded(t))
	if _, err := Dial(t.Context(), remote, options); !errors.Is(err, ErrUnauthorized) {
		t.Fatalf("before signing in: %v", err)
	}
	err := remote.SignIn(t.Context(), Registration{}, func(address string) {
		stray := must(url.Parse(address)).Query().Get("redirect_uri") + "?code=forged&state=guessed"
		for _, page := range []string{stray, address} {
			must(remote.Client.Get(page)).Body.Close() //nolint:bodyclose // it is closed here
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := toolNames(t, must(Dial(t.Context(), remote, options))); got != "a" {
		t.Errorf("after signing in: %q", got)
	}
	if saved := must(state.Load[grant](remote.TokenFile, grantVersion)); saved.Token.RefreshToken != "next" {
		t.Errorf("the renewed token was not saved: %+v", saved.Token)
	}
}
