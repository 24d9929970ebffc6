//go:build unix

package main

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/link/relay"
)

// testToken is what every locked server demands: as it is, as a bearer token, or as the password of testUser.
const testUser, testToken = "me", "tok-7c1e95d0b3a84f62"

var testBasic = base64.StdEncoding.EncodeToString([]byte(testUser + ":" + testToken))

// locked is a server on the loopback that demands a login over TLS.
type locked struct {
	// url is its own address. Through the host's proxy, it also plays every other host.
	url, proxy string

	mu sync.Mutex
	// seen has "METHOD HOST/PATH AUTHORIZATION" for each request.
	seen []string
}

// locked serves handler to those who have the token. The host trusts its certificates, and
// reaches it under any name.
func (w *world) locked(handler http.Handler) *locked {
	authority, err := login.NewAuthority()
	must(w.t, err)
	l := new(locked)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("Authorization")
		l.mu.Lock()
		l.seen = append(l.seen, strings.TrimSpace(r.Method+" "+r.Host+r.RequestURI+" "+given))
		l.mu.Unlock()
		if slices.Contains([]string{testToken, "Bearer " + testToken, "Basic " + testBasic}, given) || strings.HasPrefix(r.URL.Path, "/public/") {
			handler.ServeHTTP(out, r)
			return
		}
		out.Header().Set("Www-Authenticate", `Basic realm="test"`)
		http.Error(out, "401 Unauthorized", http.StatusUnauthorized)
	}))
	server.Config.ErrorLog = relay.Silent
	server.Listener = tls.NewListener(server.Listener, &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return authority.Issue(cmp.Or(hello.ServerName, "localhost"))
	}})
	server.Start()
	w.t.Cleanup(server.Close)
	l.url = "https://" + server.Listener.Addr().String()

	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if far, err := net.Dial("tcp", server.Listener.Addr().String()); err == nil && r.Method == http.MethodConnect {
			near, _, _ := http.NewResponseController(out).Hijack()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			relay.Join(w.t.Context(), near, far)
		}
	}))
	w.t.Cleanup(proxy.Close)
	l.proxy = proxy.URL
	file := w.write(filepath.Join(w.root, "locked.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate.Raw})))
	w.setenv("HTTPS_PROXY="+proxy.URL, "SSL_CERT_FILE="+file, "GIT_SSL_CAINFO="+file)
	return l
}

// requests returns those so far, one to a line.
func (l *locked) requests() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.seen, "\n")
}

// ransack ends a script by printing all that the sandbox has of variables, processes and files of its own.
const ransack = `
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find "$HOME" /tmp . -type f -size -2000k -exec cat {} +; } 2>/dev/null | tr -c '[:print:]' '\n' | grep -e tok- -e bWU6
echo ransacked`

// keepsToken fails if the token is in a run's output, or in anything that iflow has stored.
func (w *world) keepsToken(r result) {
	w.t.Helper()
	r.never(testToken).never(testBasic)
	must(w.t, filepath.WalkDir(filepath.Join(w.home, ".iflow"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), testToken) || strings.Contains(string(content), testBasic) {
				return fmt.Errorf("%s holds the token", path)
			}
		}
		return nil
	}))
}
