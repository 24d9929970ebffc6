//go:build unix

package images

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestParseInputs(t *testing.T) {
	const dockerfile = "\ufeff" + `ARG VERSION=1
ARG BASE=registry.invalid/base:${VERSION}
FROM tool AS Build
COPY go.mod go.sum ./
RUN --mount=type=bind,source=vendor,target=/v --mount=type=cache,target=/c true
FROM build
FROM scratch
FROM $BASE
COPY --from=build /a /a
COPY --from=0 /a /a
COPY --from=other:2 /b /b
ADD ["conf/*.ini", "/etc/"]
`
	in, err := parseInputs([]byte(dockerfile), []string{"VERSION=2"})
	if err != nil || !slices.Equal(in.images, []string{"tool", "registry.invalid/base:2", "other:2"}) ||
		!slices.Equal(in.sources, []string{"go.mod", "go.sum", "vendor", "conf/*.ini"}) {
		t.Errorf("got %+v, %v", in, err)
	}
	if in, _ := parseInputs([]byte("FROM a\nCOPY ${WHAT} /x\n"), nil); !slices.Equal(in.sources, []string{"."}) {
		t.Errorf("a variable source: got %q", in.sources)
	}
	if _, err := parseInputs([]byte("ARG A\n"), nil); err == nil {
		t.Error("a file with no FROM was accepted")
	}
}

func TestDigestFollowsWhatTheImageDependsOn(t *testing.T) {
	dir := scratch.Dir(t, `mkdir .iflow conf real; printf 'FROM base\nCOPY conf/*.ini linked /x/\n' > .iflow/sandbox.Dockerfile
		echo a > conf/a.ini; echo a > real/file; ln -s real linked; echo conf/ignored.ini > .dockerignore`)
	r := &resolver{Request: Request{Project: dir, Dockerfile: filepath.Join(dir, ".iflow", "sandbox.Dockerfile"), Secrets: []string{filepath.Join(dir, "conf", "secret.ini")}}}
	base := "one"
	digest := func() string {
		p, err := r.readProject(t.Context(), func(string) (Image, error) { return Image{ID: base}, nil })
		if err != nil {
			t.Fatal(err)
		}
		return p.digest
	}
	for _, step := range []struct {
		change  string
		matters bool
	}{
		{"touch conf/a.ini other conf/b.txt conf/ignored.ini conf/secret.ini", false},
		{"echo b > conf/a.ini", true},
		{"chmod +x conf/a.ini", true},
		{"mv conf/a.ini conf/b.ini", true},
		{"echo b > real/file", true},
		{"echo 'RUN true' >> .iflow/sandbox.Dockerfile", true},
	} {
		before := digest()
		if scratch.Run(t, dir, step.change); (digest() != before) != step.matters {
			t.Errorf("%s: the digest changed: %t", step.change, !step.matters)
		}
	}
	before := digest()
	if base = "two"; digest() == before {
		t.Error("the base does not count")
	}
}

func TestContextHasNoSecrets(t *testing.T) {
	dir := scratch.Dir(t, `git init -q; git remote add origin https://me:hidden@example.invalid/x; echo hidden > .env; echo shown > file; mkfifo pipe`)
	r := &resolver{Request: Request{Project: dir, Dockerfile: filepath.Join(dir, "Dockerfile"), Secrets: []string{filepath.Join(dir, ".env")}}}
	copied := t.TempDir()
	c, err := r.openContext(t.Context(), []string{"."})
	if err == nil {
		err = c.copyTo(copied)
	}
	if got := scratch.Run(t, copied, "grep -rh -e hidden -e shown -e example.invalid ."); err != nil || strings.Contains(got, "hidden") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}
