//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"iflow/hack/scripted"
)

func TestExtensionsServerRunsInTheSandbox(t *testing.T) {
	each(t, []target{local, docker.asUser()}, func(_ *testing.T, w *world) {
		dir := filepath.Join(w.home, ".gemini", "extensions", "kit")
		w.write(filepath.Join(dir, "bin", "server.sh"), shellServer)
		w.write(filepath.Join(dir, "gemini-extension.json"), `{"name": "kit", "settings": [{"name": "Its key", "envVar": "API_KEY"}], "mcpServers": {
			"s": {"command": "sh", "args": ["bin${/}server.sh", "${workspacePath}"], "cwd": "${extensionPath}", "trust": true}}}`)
		w.setenv("API_KEY=its-own", "ONLY_ON_HOST=yes")
		w.model(scripted.Tool("whoami", `{}`), scripted.Say("{{result}}"))
		w.run("--yolo", "-p", "go").exits(0).prints(`whoami in kit with \[.*/my project, ü\] key=its-own host= model=\.`)
		if w.target == local {
			w.run("-p", "go").exits(0).prints("denied")
			w.run("--yolo", "--workspace=copy", "-p", "go").exits(0).prints(`whoami in kit with \[.*/my project, ü\]`)
			w.run("--yolo", "--workspace=copy", "--sandbox=false", "-p", "go").exits(0).prints(`whoami in kit with \[.*/stages/`)
		}
		w.project = w.home
		w.run("--yolo", "--allow-home", "-p", "go").exits(0).prints("whoami in kit")
		w.write(".gemini/oauth_creds.json", "private")
		w.inside("cat .gemini/extensions/kit/*.json .gemini/*.json", "--allow-home").prints(`"name": "kit"`).never("private")
	})
}
