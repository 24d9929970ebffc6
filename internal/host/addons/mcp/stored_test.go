package mcp

import (
	"testing"
	"time"

	"golang.org/x/oauth2"

	"iflow/internal/host/project/state"
)

func TestAGrantOfTheFirstReleaseOpens(t *testing.T) {
	got, err := state.Load[grant]("testdata/grant-1.json", grantVersion)
	if err != nil {
		t.Fatal(err)
	}
	token := *got.Token
	if got.Token = nil; got != (grant{"client", "secret", "https://example.com/token", oauth2.AuthStyleInHeader, nil, ""}) ||
		token.AccessToken != "access" || token.RefreshToken != "refresh" || !token.Expiry.Equal(time.Unix(0, 0)) {
		t.Errorf("got %+v with %+v", got, token)
	}
}

func TestAGrantWithItsResourceOpens(t *testing.T) {
	got, err := state.Load[grant]("testdata/grant-1-resource.json", grantVersion)
	if err != nil || got.Resource != "https://example.com/mcp" || got.Token.RefreshToken != "refresh" {
		t.Errorf("got %+v, %v", got, err)
	}
}
