package model

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestEndpoint(t *testing.T) {
	s := serve(t, hello)
	for i, path := range []string{"/v1", "/v1/", "/v1/chat/completions"} {
		newProbe(t, Config{BaseURL: s.URL + path}).mustSend(t)
		if got := s.received()[i]; got.url != "/v1/chat/completions" || got.authorization != "" {
			t.Errorf("%s with no key led to %+v", path, got)
		}
	}
}

func TestBadConfig(t *testing.T) {
	const base = "http://127.0.0.1/v1"
	for want, config := range map[string]Config{
		"IFLOW_BASE_URL":   {BaseURL: testKey, Model: "m"},
		"IFLOW_MODEL_NAME": {BaseURL: base},
		"IFLOW_API_KEY":    {BaseURL: base, Model: "m", APIKey: testKey + "\nx"},
		"--proxy":          {BaseURL: base, Model: "m", Proxy: "ftp://" + testKey},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testKey) {
			t.Errorf("got %v, want a hint at %s", err, want)
		}
	}
}

func TestProxy(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	const remote = "http://model.invalid/v1"
	flag, env, local := serve(t, hello), serve(t, hello), serve(t, hello)
	newProbe(t, Config{BaseURL: remote}).mustFail(t, "does not dial")

	t.Setenv("HTTP_PROXY", env.URL)
	newProbe(t, Config{BaseURL: remote}).mustSend(t)
	newProbe(t, Config{BaseURL: remote, Proxy: strings.TrimPrefix(flag.URL, "http://")}).mustSend(t)
	newProbe(t, Config{BaseURL: local.URL, Proxy: flag.URL}).mustSend(t)
	for s, want := range map[*server]string{env: remote, flag: remote, local: ""} {
		if got := s.received(); len(got) != 1 || got[0].url != want+"/chat/completions" {
			t.Errorf("got %+v, want one request under %q", got, want)
		}
	}
}

func TestKeyIsInNoMessage(t *testing.T) {
	echo := `{"error":{"message":"no such key: ` + testKey + `"}}`
	for _, a := range []http.HandlerFunc{answer(401, echo), answer(500, echo), ok(event(echo)), ok(testKey)} {
		p := serve(t, a).probe(t)
		p.mustFail(t, "[key]")
		if said := fmt.Sprint(p.err, p.notices); strings.Contains(said, testKey) {
			t.Errorf("the key is in %s", said)
		}
	}

	s := serve(t, hangUp)
	p := newProbe(t, Config{BaseURL: strings.Replace(s.URL, "//", "//me:secret@", 1) + "/v1?key=secret"})
	p.mustFail(t, s.URL)
	if said := fmt.Sprint(p.err, p.notices); strings.Contains(said, "secret") {
		t.Errorf("a secret of the URL is in %s", said)
	}
}

func TestRedirects(t *testing.T) {
	other := serve(t, hello)
	for _, status := range []int{301, 302, 307, 308} {
		serve(t, answer(status, "", "Location", other.URL)).probe(t).mustFail(t, "to "+other.URL)
	}
	if got := other.received(); len(got) > 0 {
		t.Errorf("another server got %+v", got)
	}

	s := serve(t, answer(307, "", "Location", "/moved"), hello)
	s.probe(t).mustSend(t)
	if got := s.received()[1]; got.url != "/moved" || got.authorization != "Bearer "+testKey {
		t.Errorf("the same server got %+v", got)
	}
}
