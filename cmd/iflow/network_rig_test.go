//go:build unix

package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"debug/elf"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"iflow/hack/scratch"
	"iflow/internal/shared/link/relay"
	"iflow/internal/shared/paths"
)

// lend makes the host's own programs run in an image that lacks them, with the
// host's libraries. It returns shell functions to put before a script.
func (w *world) lend(names ...string) (functions string) {
	const lent = "/opt/lent"
	for _, name := range names {
		path := paths.Real(needProgram(w.t, name))
		if w.provider == local.provider {
			continue
		}
		if !paths.Within(path, "/usr") {
			skipMissing(w.t, name+" under /usr")
		}
		command := lent + path
		if name == "npm" {
			command = "node " + command
		} else if loader := loaderOf(w.t, path); loader != "" {
			command = fmt.Sprintf("%s --library-path %s %s", lent+loader, lent+filepath.Dir(loader), command)
		}
		functions += fmt.Sprintf("%s() { %s \"$@\"; }\n", strings.ReplaceAll(name, "-", "_"), command)
		w.setenv("SANDBOX_MOUNTS=/usr:" + lent + "/usr")
	}
	return functions
}

// loaderOf returns nothing for a static program.
func loaderOf(t testing.TB, path string) string {
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	section := file.Section(".interp")
	if section == nil {
		return ""
	}
	name, err := section.Data()
	must(t, err)
	return paths.Real(strings.TrimRight(string(name), "\x00"))
}

// depot is a server on the loopback with a page, an npm package, a Go module and
// a git repository. As a proxy, it plays every host itself, over TLS too.
type depot struct {
	address string
	// authority is the file with the certificate that it has for example.com.
	authority string
}

func (w *world) depot() depot {
	w.host("git clone -q --bare . ../depot/repo.git && git -C ../depot/repo.git update-server-info")
	mux := http.NewServeMux()
	mux.Handle("/repo.git/", http.FileServer(http.Dir(filepath.Join(w.root, "depot"))))
	serve := func(path string, write func(out io.Writer, r *http.Request)) {
		mux.HandleFunc(path, func(out http.ResponseWriter, r *http.Request) { write(out, r) })
	}
	serve("/page", func(out io.Writer, _ *http.Request) { fmt.Fprintln(out, "the page") })
	serve("/pad", func(out io.Writer, r *http.Request) {
		fmt.Fprintf(out, `{"name":"pad","dist-tags":{"latest":"1.0.0"},
			"versions":{"1.0.0":{"name":"pad","version":"1.0.0","dist":{"tarball":"http://%s/pad.tgz"}}}}`, r.Host)
	})
	serve("/pad.tgz", func(out io.Writer, _ *http.Request) {
		zipped := gzip.NewWriter(out)
		defer zipped.Close()
		archive := tar.NewWriter(zipped)
		defer archive.Close()
		_ = archive.AddFS(fstest.MapFS{"package/package.json": {Data: []byte(`{"name":"pad","version":"1.0.0"}`), Mode: 0o644}})
	})
	const module, goMod = "/example.test/pad/@v/v1.0.0", "module example.test/pad\n"
	serve(module+".info", func(out io.Writer, _ *http.Request) { fmt.Fprint(out, `{"Version":"v1.0.0"}`) })
	serve(module+".mod", func(out io.Writer, _ *http.Request) { fmt.Fprint(out, goMod) })
	serve(module+".zip", func(out io.Writer, _ *http.Request) {
		archive := zip.NewWriter(out)
		defer archive.Close()
		file, _ := archive.Create("example.test/pad@v1.0.0/go.mod")
		fmt.Fprint(file, goMod)
	})

	secure := httptest.NewUnstartedServer(mux)
	secure.Config.ErrorLog = relay.Silent
	secure.StartTLS()
	w.t.Cleanup(secure.Close)
	plain := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			mux.ServeHTTP(out, r)
		} else if server, err := net.Dial("tcp", secure.Listener.Addr().String()); err == nil {
			client, _, _ := http.NewResponseController(out).Hijack()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			relay.Join(w.t.Context(), client, server)
		}
	}))
	w.t.Cleanup(plain.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	return depot{plain.Listener.Addr().String(), w.write(filepath.Join(w.root, "authority.pem"), string(certificate))}
}

func sparePort(t testing.TB) string { return fmt.Sprint(scratch.Port(t)) }
