package egress

// This file is about the certificate authorities that the host and the sandbox trust.

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"iflow/internal/shared/link"
)

var (
	systemBundles = []string{
		"etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem", "etc/ssl/cert.pem",
	}
	// localAnchors are where an administrator adds to the system's bundle.
	localAnchors = []string{
		"usr/local/share/ca-certificates", "etc/pki/ca-trust/source/anchors",
		"etc/pki/trust/anchors", "etc/ca-certificates/trust-source/anchors",
	}
)

// All but Node's variable replace the public authorities, so their bundle must have those.
var bundleVariables = []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT", "DENO_CERT"}

// namedAuthorities returns the files that the user's variables add to the system's bundle.
func (h host) namedAuthorities() (files []string) {
	for _, name := range []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		if path := h.first(name).Value; path != "" {
			files = append(files, path)
		}
	}
	for _, dir := range filepath.SplitList(h.first("SSL_CERT_DIR").Value) {
		files = append(files, slices.DeleteFunc(list(dir), func(file string) bool {
			// The hundreds of links beside the system's bundle are what it was made from.
			info, err := os.Lstat(file)
			return filepath.Dir(file) == h.inRoot("etc/ssl/certs") && err == nil && info.Mode().Type() == fs.ModeSymlink
		})...)
	}
	return files
}

// trusted returns the certificates that the host trusts. Whole says that the public ones are among them.
func (h host) trusted() (b *bundle, whole bool) {
	b = &bundle{seen: map[string]bool{}}
	read := map[string]bool{}
	for _, name := range systemBundles {
		if b.add(h.read(h.inRoot(name))); b.Len() > 0 {
			read[h.inRoot(name)] = true
			break
		}
	}
	whole = b.Len() > 0 || h.first("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE").Value != ""
	for _, path := range h.namedAuthorities() {
		if !read[path] {
			read[path] = true
			b.add(h.read(path))
		}
	}
	return b, whole
}

// roots are what the real server of a login is checked against.
func (h host) roots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, path := range h.namedAuthorities() {
		pool.AppendCertsFromPEM(h.read(path))
	}
	return pool
}

// authorities returns the certificates that the host trusts as one bundle, if
// they may differ from those of any other machine.
func (h host) authorities() handover {
	if len(h.namedAuthorities()) == 0 && !slices.ContainsFunc(localAnchors, func(dir string) bool { return len(list(h.inRoot(dir))) > 0 }) {
		return handover{}
	}
	b, whole := h.trusted()
	file := link.File{Name: ".config/iflow/authorities.pem", Content: b.Bytes(), Variables: bundleVariables}
	if !whole {
		file.Variables = bundleVariables[:1]
	}
	if b.Len() == 0 {
		return handover{}
	}
	return handover{files: []link.File{file}}
}

// authoritiesWith adds a run's own, also for Java, whose options may be among the sandbox's variables.
// The files are named after it, since the project's runs share the home folder.
func (h host) authoritiesWith(own *x509.Certificate, home string, env []string) handover {
	b, _ := h.trusted()
	b.add(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Raw}))
	name := fmt.Sprintf(".config/iflow/authorities-%x", own.SubjectKeyId[:6])

	store := keystore.New()
	for der := range b.seen {
		entry := keystore.TrustedCertificateEntry{CreationTime: own.NotBefore, Certificate: keystore.Certificate{Type: "X.509", Content: []byte(der)}}
		_ = store.SetTrustedCertificateEntry(fmt.Sprint(len(store.Aliases())), entry) // it refuses only one that is empty
	}
	var forJava bytes.Buffer
	_ = store.Store(&forJava, []byte("changeit")) // a buffer takes all, and Java reads certificates without the password
	const javaOptions = "JAVA_TOOL_OPTIONS"
	options := fmt.Sprintf(`%s "-Djavax.net.ssl.trustStore=%s/%s.jks"`, host{env: env}.first(javaOptions).Value, home, name)

	return handover{env: []string{javaOptions + "=" + strings.TrimSpace(options)},
		files: []link.File{{Name: name + ".pem", Content: b.Bytes(), Variables: bundleVariables}, {Name: name + ".jks", Content: forJava.Bytes()}}}
}

// bundle holds each certificate once, and nothing else: a PEM file may also
// hold a private key.
type bundle struct {
	bytes.Buffer
	seen map[string]bool
}

func (b *bundle) add(data []byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !b.seen[string(block.Bytes)] {
			b.seen[string(block.Bytes)] = true
			_ = pem.Encode(b, &pem.Block{Type: block.Type, Bytes: block.Bytes}) // a buffer takes all
		}
	}
}
