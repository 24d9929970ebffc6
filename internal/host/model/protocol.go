package model

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"iflow/internal/shared/hint"
)

// Protocol is a way of talking to a model server.
type Protocol string

// The protocols.
const (
	Chat      Protocol = "chat"
	Responses Protocol = "responses"
	Anthropic Protocol = "anthropic"
)

// A codec is all that differs from one protocol to the next.
type codec interface {
	// path is the endpoint, under the folder of the server's API.
	path() string
	// authorize adds the key, which may be empty, to a request.
	authorize(h http.Header, key string)
	// head returns a request less its conversation, and what goes before that in its list.
	head(o outgoing) (fields []byte, first [][]byte)
	// historyField names the list.
	historyField() string
	// items returns the entries of the list for one exchange.
	items(x exchange, d dialect) [][]byte
	// decoder returns what reads one answer into r.
	decoder(r *reply) decoder
}

// A decoder takes in one event of a streamed reply, or all of a reply that is not streamed.
type decoder interface {
	decode(data []byte) *fault
}

var codecs = map[Protocol]codec{Chat: chatCodec{}, Responses: responsesCodec{}, Anthropic: anthropicCodec{}}

// vendorProtocols are those that lose nothing at a vendor's own endpoint.
var vendorProtocols = map[string]Protocol{"api.openai.com": Responses, "api.anthropic.com": Anthropic}

// locate returns the folder of the API at an address, the endpoint in it, and the
// protocol. Its error does not quote the address, which may hold a password or be
// a misplaced key.
func locate(address string, protocol Protocol) (base, endpoint *url.URL, _ Protocol, err error) {
	base, err = url.Parse(strings.TrimSpace(address))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, nil, "", hint.Errorf("base URL: not an http:// or https:// address").Try("set IFLOW_BASE_URL to one such as http://localhost:11434/v1")
	}
	protocol = cmp.Or(protocol, vendorProtocols[strings.ToLower(base.Hostname())], Chat)
	codec, known := codecs[protocol]
	if !known {
		return nil, nil, "", hint.Errorf("model protocol %q: there is no such protocol", protocol).Try("use chat, responses or anthropic")
	}
	base.Path = strings.TrimRight(base.Path, "/")
	// Vertex AI's endpoints end in a method, as in "models/NAME:streamRawPredict".
	if strings.Contains(path.Base(base.Path), ":") && protocol == Anthropic {
		return base, base, protocol, nil
	}
	whole := strings.HasSuffix(base.Path, codec.path())
	for _, other := range codecs {
		base.Path = strings.TrimSuffix(base.Path, other.path())
	}
	// By Anthropic's custom the version is not part of the address.
	if protocol == Anthropic && !whole && !strings.HasSuffix(base.Path, "/v1") {
		base.Path += "/v1"
	}
	return base, under(base, codec.path()), protocol, nil
}

// under returns an address below base, with the same query.
func under(base *url.URL, path string) *url.URL {
	u := *base
	u.Path += path
	return &u
}
