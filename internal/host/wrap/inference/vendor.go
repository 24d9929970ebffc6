package inference

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/model"
	"iflow/internal/shared/lazy"
)

// API is the form of a vendor's service, which other servers may have too.
type API struct {
	// Name is also the path under which the sandbox finds it.
	Name string
	// Keys and URLs are the usual variables for its key and its address, and URL is the address without those.
	Keys, URLs []string
	URL        string

	// keyHeader carries the key. If it is empty, the key is a bearer token.
	keyHeader string
	endpoints []endpoint
}

// endpoint is a path, beneath the vendor's URL, that takes a POST.
type endpoint struct {
	// path is a [login.Route]'s. Where it has a "*", that is the model's name.
	path string
	// protocol is that of the answer. It is empty if the model writes nothing.
	protocol model.Protocol
}

// APIs returns all that there are.
func APIs() []API {
	return []API{
		{Name: "anthropic", Keys: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}, URLs: []string{"ANTHROPIC_BASE_URL"},
			URL: "https://api.anthropic.com", keyHeader: "X-Api-Key",
			endpoints: []endpoint{{"/v1/messages", model.Anthropic}, {"/v1/messages/count_tokens", ""}}},
		{Name: "gemini", Keys: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, URLs: []string{"GOOGLE_GEMINI_BASE_URL"},
			URL: "https://generativelanguage.googleapis.com", keyHeader: "X-Goog-Api-Key",
			endpoints: []endpoint{{"/v1beta/models/*:generateContent", model.Gemini}, {"/v1beta/models/*:streamGenerateContent", model.Gemini},
				{"/v1beta/models/*:countTokens", ""}}},
		{Name: "openai", Keys: []string{"OPENAI_API_KEY"}, URLs: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"},
			URL:       "https://api.openai.com/v1",
			endpoints: []endpoint{{"/chat/completions", model.Chat}, {"/responses", model.Responses}, {"/responses/compact", model.Responses}}},
	}
}

// Vendor is a server, and the user's key for it.
type Vendor struct {
	API API
	URL *url.URL
	// Key is the value of KeyVariable.
	Key, KeyVariable string
}

func (v Vendor) credential() *login.Credential {
	secret := login.InHeader(v.API.keyHeader, "", v.Key, "")
	if v.API.keyHeader == "" || strings.HasSuffix(v.KeyVariable, "_AUTH_TOKEN") {
		secret = login.Bearer(v.Key)
	}
	return login.Fixed(secret, v.KeyVariable, "check the key in "+v.KeyVariable)
}

func (e endpoint) route() login.Route {
	return login.Route{Methods: []string{http.MethodPost}, Path: e.path}
}

// modelIn returns the model that a path of the endpoint names, if its paths do.
func (e endpoint) modelIn(path string) (name string, named bool) {
	_, method, named := strings.Cut(e.path, "*")
	path = strings.TrimSuffix(path, "/")
	return strings.TrimSuffix(path[strings.LastIndexByte(path, '/')+1:], method), named
}

// passedHeader matches the headers that agents send to vendors. Gateways have others, by
// which a request can choose another server, or pay from another account.
var passedHeader = lazy.Regexp(`(?i)^(accept|accept-encoding|user-agent|anthropic-(version|beta)|openai-beta|originator|(session|thread)[_-]id|` +
	`x-app|x-client-request-id|x-goog-api-client|x-(stainless|claude-code|codex|openai)-[a-z-]+)$`)

var passedParameters = []string{"alt", "api-version", "beta"}

// IsSubscription reports whether a key is the token of a person's sign-in with Anthropic,
// Google or OpenAI, which is for the vendor's own programs alone.
func IsSubscription(key string) bool {
	if parts := strings.Split(key, "."); len(parts) == 3 {
		if claims, _ := base64.RawURLEncoding.DecodeString(parts[1]); strings.Contains(string(claims), "api.openai.com/auth") {
			return true
		}
	}
	return slices.ContainsFunc([]string{"sk-ant-oat", "sk-ant-ort", "sk-ant-sid", "ya29."}, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
