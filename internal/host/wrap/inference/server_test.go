package inference

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"iflow/hack/scripted"
	"iflow/internal/host/model"
)

const key = "sk-real-5d41402abc4b2a76"

// fixture is a server in front of one upstream, which stands for every vendor.
type fixture struct {
	*Server
	t testing.TB

	mu      sync.Mutex
	refusal error // what Admit returns
	models  []string
	spent   []model.Response
	failed  error
}

func serve(t testing.TB, upstream http.Handler, mayFetch bool) *fixture {
	behind := httptest.NewServer(upstream)
	t.Cleanup(behind.Close)
	f := &fixture{t: t}
	locked := func(do func()) {
		f.mu.Lock()
		defer f.mu.Unlock()
		do()
	}
	opts := Options{Transport: behind.Client().Transport, MayFetch: mayFetch, Refused: func(error) {},
		Failed: func(err error) { locked(func() { f.failed = err }) },
		Count: func(spent model.Response, _ bool, _ time.Duration) {
			locked(func() { f.spent = append(f.spent, spent) })
		},
		Admit: func(_ context.Context, _ Vendor, name string) (price *model.Price, err error) {
			locked(func() { f.models, err = append(f.models, name), f.refusal })
			return &model.Price{Input: 1000, Output: 10_000}, err
		}}
	for _, api := range APIs() {
		base, _ := url.Parse(behind.URL + "/base/")
		opts.Vendors = append(opts.Vendors, Vendor{API: api, URL: base, Key: key, KeyVariable: api.Keys[0]})
	}
	var err error
	if f.Server, err = Listen(t.Context(), opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

// request takes a line such as "POST /path", and headers as "Name: value". One with no value is removed.
func (f *fixture) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequest(method, fmt.Sprintf("http://127.0.0.1:%d%s", f.Port, path), strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+f.Token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Del(name); value != "" {
			r.Header.Set(name, value)
		}
	}
	return r
}

func (f *fixture) send(r *http.Request) (status int, answer string) {
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the caller looks at it
	return response.StatusCode, string(text)
}

func TestEachProtocolGetsTheKeyAndIsCounted(t *testing.T) {
	for _, c := range []struct{ path, body, header string }{
		{"/anthropic/v1/messages?beta=true", `{"model":"m"}`, "X-Api-Key"},
		{"/anthropic/v1/messages", `{"model":"m","stream":true}`, "X-Api-Key"},
		{"/openai/chat/completions", `{"model":"m"}`, "Authorization"},
		{"/openai/chat/completions", `{"model":"m","stream":true}`, "Authorization"},
		{"/openai/responses", `{"model":"m"}`, "Authorization"},
		{"/openai/responses", `{"model":"m","stream":true}`, "Authorization"},
		{"/gemini/v1beta/models/m:generateContent", `{"model":"cheaper"}`, "X-Goog-Api-Key"},
		{"/gemini/v1beta/models/m:streamGenerateContent?alt=sse", `{}`, "X-Goog-Api-Key"},
	} {
		vendor := &scripted.Vendor{Key: key, Answer: "Hello."}
		f := serve(t, vendor, false)
		status, answer := f.send(f.request("POST "+c.path, c.body, "Anthropic-Beta: a", "X-Gateway-Target: a.test", "Content-Type: text/plain; charset=utf-7"))
		if status != http.StatusOK || !strings.Contains(answer, "Hello.") {
			t.Fatalf("%s: %d %s", c.path, status, answer)
		}
		got := vendor.Requests()[0]
		if h := got.Header; !strings.HasPrefix(got.Path, "/base/") || got.Body != c.body || !strings.HasSuffix(h.Get(c.header), key) || strings.Contains(fmt.Sprint(h), f.Token) ||
			h.Get("Anthropic-Beta") != "a" || h.Get("X-Gateway-Target") != "" || h.Get("Content-Type") != "application/json" {
			t.Errorf("%s: the vendor got %+v", c.path, got)
		}
		f.Close()
		if !slices.Equal(f.models, []string{"m"}) || f.spent[0].Usage != (model.Usage{Prompt: scripted.VendorTokensIn, Completion: scripted.VendorTokensOut}) || f.spent[0].Cost != 2 {
			t.Errorf("%s %s: admitted %q, and counted %+v", c.path, c.body, f.models, f.spent)
		}
	}
}

func TestLimits(t *testing.T) {
	const messages, search = "POST /anthropic/v1/messages", `{"tools":[{"type":"web_search_20250305"}]}`
	for _, c := range []struct {
		line, body, header string
		mayFetch           bool
		refusal            string // empty for a permitted twin
	}{
		{line: messages, body: "{}"},
		{line: messages + "/count_tokens", body: "{}"},
		{line: "POST /anthropic/v1/x/../messages", body: "{}"},
		{line: "POST /anthropic/v1/files", body: "{}", refusal: "allows only"},
		{line: messages + "/batches", body: "{}", refusal: "allows only"},
		{line: messages + "/../files", body: "{}", refusal: "allows only"},
		{line: "POST /anthropic/../v1/messages", body: "{}", refusal: "allows only"},
		{line: "GET /openai/responses", refusal: "allows only"},
		{line: "POST /gemini/v1beta/models/..%2ffiles%2fx:generateContent", body: "{}", refusal: "servers differ"},
		{line: "POST /gemini/v1beta/models/a%2fb:generateContent", body: "{}", refusal: "allows only"},
		{line: "POST /gemini/v1beta/models/deep-research:generateContent", body: "{}", refusal: "could have the vendor"},
		{line: "POST /other/v1/messages", body: "{}", refusal: "no vendor"},
		{line: messages, body: "{}", header: "Authorization: ", refusal: "lacks this run's token"},
		{line: messages, body: "{}", header: "Authorization: Bearer sk-own", refusal: "of the sandbox's own"},
		{line: messages, body: "{}", header: "X-Api-Key: sk-own", refusal: "of the sandbox's own"},
		{line: "POST /gemini/v1beta/models/m:generateContent?key=own", body: "{}", refusal: "parameter key"},
		{line: messages + "?$fields=x", body: "{}", refusal: "not one for inference"},
		{line: messages, body: "{}", header: "Content-Encoding: gzip", refusal: "compressed"},
		{line: messages, body: "{}" + strings.Repeat(" ", maxBody), refusal: "over the limit"},
		{line: messages, body: search, refusal: "--" + FetchFlag},
		{line: messages + "/count_tokens", body: search, refusal: "--" + FetchFlag},
		{line: messages, body: search, mayFetch: true},
		{line: "POST /anthropic/v1/files", body: "{}", mayFetch: true, refusal: "allows only"},
	} {
		vendor := &scripted.Vendor{Key: key}
		f := serve(t, vendor, c.mayFetch)
		status, answer := f.send(f.request(c.line, c.body, c.header))
		passed := status == http.StatusOK && len(vendor.Requests()) == 1
		refused := status == http.StatusForbidden && len(vendor.Requests()) == 0 && strings.Contains(answer, c.refusal)
		if c.refusal == "" && !passed || c.refusal != "" && !refused {
			t.Errorf("%s, %s, %.50s: %d %s", c.line, c.header, c.body, status, answer)
		}
	}
}

func TestARequestThatIsNotAdmittedGoesNowhere(t *testing.T) {
	vendor := &scripted.Vendor{Key: key}
	f := serve(t, vendor, false)
	f.mu.Lock()
	f.refusal = errors.New("no more money")
	f.mu.Unlock()
	if _, answer := f.send(f.request("POST /openai/responses", "{}")); !strings.Contains(answer, "no more money") || len(vendor.Requests()) > 0 {
		t.Error(answer)
	}
}

func TestTheKeyFollowsNoRedirect(t *testing.T) {
	elsewhere := &scripted.Vendor{Key: key}
	target := httptest.NewServer(elsewhere)
	defer target.Close()
	f := serve(t, http.RedirectHandler(target.URL+"/responses", http.StatusTemporaryRedirect), false)
	status, _ := f.send(f.request("POST /openai/responses", "{}")) // the client follows it by itself
	if got := elsewhere.Requests(); status != http.StatusUnauthorized || len(got) != 1 || strings.Contains(fmt.Sprint(got), key) {
		t.Errorf("status %d after %+v", status, got)
	}
}

func TestAKeyThatIsRefusedAndQuoted(t *testing.T) {
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "wrong: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}), false)
	_, answer := f.send(f.request("POST /openai/responses", "{}"))
	if f.Close(); !strings.HasPrefix(answer, "wrong: Bearer") || strings.Contains(answer, key) || !errors.Is(f.failed, model.ErrAuth) || f.spent[0].Cost != 0 {
		t.Errorf("%s, %v, %+v", answer, f.failed, f.spent)
	}
}

// The vendor sends no more than its first event, so a server that waited for more would never pass that on.
func TestAStreamIsNotBufferedAndCostsIfItIsLeft(t *testing.T) {
	event := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("word", 50) + `"}}]}` + "\n"
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, event)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}), false)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	response, err := http.DefaultClient.Do(f.request("POST /openai/chat/completions", `{"text":"`+strings.Repeat("a", 389)+`"}`).WithContext(ctx))
	if err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != event {
		t.Fatalf("got %q, %v", line, err)
	}
	response.Body.Close()
	if f.Close(); len(f.spent) != 1 || f.spent[0].Usage != (model.Usage{Prompt: 100, Completion: 50}) {
		t.Errorf("counted %+v", f.spent)
	}
}

func TestIsSubscription(t *testing.T) {
	for token, want := range map[string]bool{
		"sk-ant-oat01-abc": true, "sk-ant-api03-abc": false, "ya29.abc": true, "AIzaabc": false,
		"e30.eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnt9fQ.x": true, "e30.e30.x": false,
	} {
		if IsSubscription(token) != want {
			t.Errorf("%s: want %t", token, want)
		}
	}
}
