package egress

import (
	"bytes"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
)

// host reads the user's own configuration, and never the project's.
type host struct {
	env        []string
	home, root string
	writable   []string
}

// handover is configuration for the tools in the sandbox.
type handover struct {
	env   []string
	files []link.File
}

func (g *Gate) host() host {
	return host{g.config.Env, g.config.Home, g.machine.root, g.config.Writable}
}

// first returns the first of the variables that is not empty.
func (h host) first(names ...string) Entry {
	for _, name := range names {
		for _, entry := range slices.Backward(h.env) {
			key, value, _ := strings.Cut(entry, "=")
			if value != "" && (key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
				return Entry{value, name}
			}
		}
	}
	return Entry{}
}

func (h host) trusts(path string) bool {
	return filepath.IsAbs(path) && !paths.Touches(path, h.writable)
}

// read returns nothing for a file that is absent, or that the sandbox can write.
func (h host) read(path string) []byte {
	if !h.trusts(path) {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

// inHome and inRoot take slash-separated names.
func (h host) inHome(name string) string { return filepath.Join(h.home, name) }
func (h host) inRoot(name string) string { return filepath.Join(h.root, name) }

// inConfig returns a name's places in the user's configuration folders, from
// the weakest.
func (h host) inConfig(name string) []string {
	return []string{
		filepath.Join(h.home, ".config", name),
		filepath.Join(h.home, "Library", "Application Support", name),
		filepath.Join(h.first("APPDATA").Value, name),
		filepath.Join(h.first("XDG_CONFIG_HOME").Value, name),
	}
}

// list returns the paths of what a folder holds.
func list(dir string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		found = append(found, filepath.Join(dir, entry.Name()))
	}
	return found
}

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

// authorities returns the certificates that the host trusts as one bundle, if
// they may differ from those of any other machine.
func (h host) authorities() handover {
	var files []string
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
	if len(files) == 0 && !slices.ContainsFunc(localAnchors, func(dir string) bool { return len(list(h.inRoot(dir))) > 0 }) {
		return handover{}
	}

	var b bundle
	read := map[string]bool{}
	for _, name := range systemBundles {
		if b.add(h.read(h.inRoot(name))); b.Len() > 0 {
			read[h.inRoot(name)] = true
			break
		}
	}
	// All but Node's variable replace the public authorities, so the bundle must have them.
	variables := []string{"NODE_EXTRA_CA_CERTS"}
	if b.Len() > 0 || h.first("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE").Value != "" {
		variables = append(variables, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT")
	}
	for _, path := range files {
		if !read[path] {
			read[path] = true
			b.add(h.read(path))
		}
	}
	if b.Len() == 0 {
		return handover{}
	}
	return handover{files: []link.File{{Name: ".config/iflow/authorities.pem", Content: b.Bytes(), Variables: variables}}}
}

// bundle holds each certificate once, and nothing else: a PEM file may also
// hold a private key.
type bundle struct {
	bytes.Buffer
	seen map[string]bool
}

func (b *bundle) add(data []byte) {
	if b.seen == nil {
		b.seen = map[string]bool{}
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !b.seen[string(block.Bytes)] {
			b.seen[string(block.Bytes)] = true
			_ = pem.Encode(b, &pem.Block{Type: block.Type, Bytes: block.Bytes}) // a buffer takes all
		}
	}
}
