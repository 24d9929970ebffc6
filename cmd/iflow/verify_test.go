//go:build unix

package main

import "testing"

func TestConformanceVerify(t *testing.T) {
	each(t, everyTarget, func(t *testing.T, w *world) {
		w.write(w.home+"/.iflow/settings.json", `{"apiKey": "`+testKey+`"}`)
		w.run("sandbox", "verify").exits(0).prints("^ok +Nothing leaves unasked +a forwarded port can be called$").never("FAILED|warning")
		if changes := w.host("git status --porcelain"); changes != "" {
			t.Errorf("the project has changed:\n%s", changes)
		}
	})
}

func TestVerifyFails(t *testing.T) {
	each(t, []target{unsandboxed, docker}, func(_ *testing.T, w *world) {
		w.setenv("SANDBOX_FLAGS=--network=host", "IFLOW_API_KEY="+testKey)
		r := w.run("sandbox", "verify").exits(1).prints("^FAILED .* a port of the host cannot be called").prints("^ok .* the workspace can be written")
		if w.target == unsandboxed {
			for _, check := range []string{"an env file cannot", "workspace cannot be read", "has the key", "it cannot be written", "hook", "configuration", "commondir", "settings"} {
				r.prints("^FAILED .*" + check)
			}
			return
		}
		r.prints("^FAILED .*SANDBOX_FLAGS").never("FAILED +Secrets")

		w.setenv("SANDBOX_FLAGS=--init -e LEAK=" + testKey)
		w.run("sandbox", "verify", "--json").exits(1).prints(`^\{"provider":"docker","ok":false,`).
			says("SANDBOX_FLAGS holds a model key").prints(`cannot use the link to the host","ok":false`).prints(`has the key or iflow's environment","ok":false`)
	})
}

func TestExplain(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		w.write(".env", "A=1\n")
		w.write(w.home+"/data/file", "")
		w.setenv("SANDBOX_MOUNTS=~/data", "GEMINI_SANDBOX_IMAGE=never-pulled.invalid/image")
		w.run("sandbox", "explain", "--allow-host", "example.com").exits(0).
			prints(`^Provider +` + w.provider + ` +it was named \(GEMINI_SANDBOX\)`).
			prints(`(?s)^Can write.*ü +a workspace folder.*^Can only read.*/data +SANDBOX_MOUNTS.*/\.git/hooks.*^Cannot read.*/\.env +it looks like a secret`).
			prints(`(?s)^Can reach.*example\.com +--allow-host`)
	})
}
