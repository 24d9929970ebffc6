package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, ask func(name string) bool, yes, no string) {
	t.Helper()
	for want, names := range map[bool]string{true: yes, false: no} {
		for name := range strings.FieldsSeq(names) {
			if got := ask(name); got != want {
				t.Errorf("%s: got %t", name, got)
			}
		}
	}
}

func TestSecret(t *testing.T) {
	check(t, func(name string) bool { _, ok := Secret(name); return ok },
		`.env .ENV a/b/.env.local .env.production prod.env tls/server.pem example.com.key id_ed25519 service-account-x.json
		secrets/db.txt a/credentials/aws .npmrc terraform.tfstate terraform.tfstate.backup
		.env~ #.env# .env-prod .env_local server.pem~ key.pem.bak .id_rsa.swp .secrets.yaml.swp #secrets.yml#
		secrets.yaml terraform.tfvars prod.auto.tfvars kubeconfig dev.kubeconfig .kube/config AuthKey_1.p8`,
		`.env.example .env.local.example .env.sample example.env env.go .env.d.ts id_ed25519.pub keys.go monkey secrets.go
		credentials/oauth.go secrets/README.md node_modules/x/test.pem .venv/lib/site-packages/certifi/cacert.pem
		.env-example .env_sample .environment main.go~ #notes# notes.bak example.tfvars terraform.tfvars.example variables.tf kubeconfig.go`)
	if part, _ := Secret("a/Secrets/b/c"); part != "a/Secrets" {
		t.Errorf("the secret part is %q", part)
	}
}

func TestRunByHost(t *testing.T) {
	check(t, RunByHost, `Makefile makefile a/package.json .vscode/tasks.json .VSCode/tasks.json a/.github/workflows/ci.yml .iflow/x .husky/_/h`,
		`main.go .github/README.md workflows/ci.yml node_modules/x/package.json a/b`)
}

func TestRebuildable(t *testing.T) {
	files := strings.Fields("crate/Cargo.toml env/pyvenv.cfg web/package.json go/vendor/modules.txt")
	check(t, func(dir string) bool {
		return Rebuildable(dir, func(name string) bool { return slices.Contains(files, name) })
	}, `node_modules a/__pycache__ crate/target env web/dist go/vendor`, `target data web/data web/target dist build vendor venv crate/bin`)
}

func BenchmarkSecret(b *testing.B) {
	var names []string
	for i := range 150_000 {
		names = append(names, fmt.Sprintf("%s/pkg%d/lib/File%d.%s", []string{"src", "node_modules"}[i%2], i/100, i, []string{"js", "json", "png"}[i%3]))
	}
	for b.Loop() {
		for _, name := range names {
			Secret(name)
		}
	}
}

func TestSetIn(t *testing.T) {
	v := Variables{"IFLOW_*", "GEMINI_*", "HOME"}
	for env, want := range map[string]bool{
		"IFLOW_X=1": true, "A=1\nexport iflow_tools.sandbox = 0": true, "GEMINI_MODEL: x": true, "\ufeffHOME=x": true, "\xff\xfeH\x00O\x00M\x00E\x00=\x00": true, `A="1" HOME=x`: true,
		"VITE_GEMINI_KEY=1": false, "HOME_PAGE=x": false, "PATH=$HOME:${HOME}:/bin": false, "# not for IFLOW_ at all\nA=1": false,
	} {
		if got := v.SetIn([]byte(env)); got != want {
			t.Errorf("%q: got %t", env, got)
		}
	}
}
