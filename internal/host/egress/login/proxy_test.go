package login

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"iflow/internal/shared/link/relay"
)

const token = "tok-0123456789abcdef"

// front returns the address of a proxy that signs all reads and posts for a server.
func front(t *testing.T, credential *Credential, server http.HandlerFunc) string {
	upstream := httptest.NewServer(server)
	t.Cleanup(upstream.Close)
	address, _ := url.Parse(upstream.URL)
	l := &Login{Name: "corp", Rules: []Rule{{URL: address, Credential: credential, Routes: []Route{Reads, {[]string{http.MethodPost}, "/**"}}}}}
	proxy := Proxy{Transport: upstream.Client().Transport, Record: func(Use) {}}
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme = "http"
		proxy.Serve(w, r, []Claim{{l, &l.Rules[0]}}, nil)
	}))
	t.Cleanup(gate.Close)
	return gate.URL
}

// exchange returns all of the answer as text. Headers are names and values in turn.
func exchange(t *testing.T, method, address, body string, headers ...string) string {
	t.Helper()
	request, _ := http.NewRequest(method, address, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(response.StatusCode, " ", response.Header, response.Trailer, " ", string(text))
}

func TestHeadersThatWouldOverruleAreDropped(t *testing.T) {
	address := front(t, Fixed(InHeader("X-Corp", "", token, ""), "", ""), func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header) })
	for _, name := range []string{"Authorization", "X-Corp", "Cookie", "X-Api-Key", "Private-Token", "X-HTTP-Method-Override", "X-Original-URL", "X-Forwarded-Host"} {
		if got := exchange(t, "GET", address, "", name, "own-value"); strings.Contains(got, "own-value") || !strings.Contains(got, "X-Corp:[****") {
			t.Errorf("%s: %s", name, got)
		}
	}
	if got := exchange(t, "GET", address, "", "Idempotency-Key", "own-value", "Connection", "X-Corp"); !strings.Contains(got, "own-value") || !strings.Contains(got, "X-Corp:[****") {
		t.Errorf("a harmless header is lost, or the credential is: %s", got)
	}
	for _, refused := range [][]string{{"X-Note", Placeholder}, {"Upgrade", "websocket"}} {
		if got := exchange(t, "GET", address, "", refused...); !strings.HasPrefix(got, "403") {
			t.Errorf("%v: %s", refused, got)
		}
	}
}

func TestACredentialDoesNotComeBack(t *testing.T) {
	address := front(t, Fixed(Basic("me", token), "", ""), func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		quote := "quoted " + password + " " + r.Header.Get("Authorization")
		w.Header().Set("Trailer", "X-Last")
		w.Header().Set("X-Quote", quote)
		w.Header().Set("Set-Cookie", "session=traded")
		w.WriteHeader(http.StatusEarlyHints)
		defer w.Header().Set("X-Last", quote)
		if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			fmt.Fprint(w, "plain ", quote)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, "zipped ", quote)
	})
	for encoding, want := range map[string]string{"identity": "plain quoted ****", "br": "plain quoted ****", "gzip, br": "zipped quoted ****"} {
		got := exchange(t, "GET", address, "", "Accept-Encoding", encoding)
		if !strings.Contains(got, want) || strings.Contains(got, token) || strings.Contains(got, "Basic bW") || strings.Contains(got, "traded") {
			t.Errorf("%s: %s", encoding, got)
		}
	}
}

func TestARefusedCredentialIsRenewedOnce(t *testing.T) {
	var fetched int
	credential := &Credential{Fetch: func(context.Context) (Secret, error) {
		fetched++
		return Bearer(fmt.Sprint("token-number-", fetched)), nil
	}}
	address := front(t, credential, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token-number-2" || r.URL.Path == "/never" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.Copy(w, r.Body)
	})
	if got := exchange(t, "POST", address, "the body"); !strings.HasPrefix(got, "200") || !strings.HasSuffix(got, "the body") {
		t.Errorf("got %s", got)
	}
	for range 5 {
		exchange(t, "GET", address+"/never", "")
	}
	if fetched != 2 {
		t.Errorf("the sandbox has had the credential fetched %d times", fetched)
	}
}

func TestAJudgedBodyIsSentWithoutBeingReadAgain(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer upstream.Close()
	address, _ := url.Parse(upstream.URL)
	l := &Login{Rules: []Rule{{URL: address, Credential: Fixed(Bearer(token), "", ""), Routes: []Route{{[]string{http.MethodPost}, "/**"}},
		Handle: func(w http.ResponseWriter, r *http.Request, pass http.Handler) error {
			SetBody(r, []byte("as judged"))
			r.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
			pass.ServeHTTP(w, r)
			return nil
		}}}}
	proxy, answer := Proxy{Transport: upstream.Client().Transport, Record: func(Use) {}}, httptest.NewRecorder()
	proxy.Serve(answer, httptest.NewRequest(http.MethodPost, upstream.URL+"/a", strings.NewReader("as it came")), []Claim{{l, &l.Rules[0]}}, nil)
	if got := answer.Body.String(); got != "as judged" {
		t.Errorf("got %q", got)
	}
}

func TestARequestIsUnsentOnlyWithoutAConnection(t *testing.T) {
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	upstream.Config.ErrorLog = relay.Silent
	upstream.StartTLS()
	defer upstream.Close()
	address, _ := url.Parse(upstream.URL)
	l := &Login{Name: "corp", Rules: []Rule{{URL: address, Credential: Fixed(Bearer(token), "", ""), Routes: []Route{Reads}}}}
	// The one does not trust the server. The other gets no answer from it, but has sent the credential.
	for transport, unsent := range map[http.RoundTripper]bool{new(http.Transport): true, upstream.Client().Transport: false} {
		var use Use
		proxy := Proxy{Transport: transport, Record: func(u Use) { use = u }}
		proxy.Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, upstream.URL+"/a", nil), []Claim{{l, &l.Rules[0]}}, nil)
		if use.Failure == nil || use.Unsent != unsent {
			t.Errorf("got %+v, want a failure with Unsent %v", use, unsent)
		}
	}
}

// The server sends its second event only once the first has arrived.
func TestAStreamIsNotHeldBack(t *testing.T) {
	arrived := make(chan struct{})
	address := front(t, Fixed(Bearer(token), "", ""), func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-arrived
		fmt.Fprintln(w, "second")
	})
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reader := bufio.NewReader(response.Body)
	first, _ := reader.ReadString('\n')
	close(arrived)
	if rest, _ := io.ReadAll(reader); first+string(rest) != "first\nsecond\n" {
		t.Errorf("got %q, then %q", first, rest)
	}
}

func FuzzMasking(f *testing.F) {
	f.Add("a"+token+token[:9]+token+"tok-", token, uint8(0))
	f.Add("abababac", "ababac", uint8(3))
	f.Fuzz(func(t *testing.T, text, secret string, size uint8) {
		if secret == "" || strings.Contains(secret, "*") {
			return
		}
		var chunks []io.Reader
		for rest := text; rest != ""; rest = rest[min(len(rest), int(size)+1):] {
			chunks = append(chunks, strings.NewReader(rest[:min(len(rest), int(size)+1)]))
		}
		got, _ := io.ReadAll(&masking{ReadCloser: io.NopCloser(iotest.DataErrReader(io.MultiReader(chunks...))), secrets: []string{secret}})
		if want := mask(text, []string{secret}); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
