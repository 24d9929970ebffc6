//go:build linux

package main

import (
	"fmt"
	"testing"
)

// onPath puts folders of the world's home at the front of PATH, before the system's only.
func (w *world) onPath(dirs ...string) {
	path := ""
	for _, dir := range dirs {
		path += fmt.Sprintf("%s/%s:", w.home, dir)
	}
	w.setenv("PATH=" + path + "/usr/bin:/bin")
}

// installPython makes an installation in the home folder from the system's, as uv and conda do.
func (w *world) installPython(dir string) {
	w.host(fmt.Sprintf(`mkdir -p ~/%[1]s/bin ~/%[1]s/lib && cp -L %[2]s ~/%[1]s/bin/python3 &&
		cp -rs "$(%[2]s -c 'import os; print(os.path.dirname(os.__file__))')" ~/%[1]s/lib`, dir, needProgram(w.t, "/usr/bin/python3")))
}

func TestOwnFoldersOnPath(t *testing.T) {
	each(t, []target{local.asUser()}, func(_ *testing.T, w *world) {
		w.host(`cd && mkdir -p .tool/bin .tool/lib dotfiles/.ssh dotfiles/lib other/bin other/lib && git init -q other && ln -s dotfiles bin
			for tool in .tool/bin/tool other/bin/other; do printf '#!/bin/sh\ncd $(dirname $0)/.. && cat lib/data credentials\n' > $tool; done
			printf '#!/bin/sh\ncat $(dirname $0)/lib/data\n' > dotfiles/mine; chmod +x .tool/bin/* other/bin/* dotfiles/mine; ln -s mine dotfiles/alias
			echo the tool works > .tool/lib/data; echo mine works > dotfiles/lib/data
			for secret in .tool/credentials dotfiles/.env dotfiles/.ssh/id_rsa other/lib/data; do echo a private token > $secret; done`)
		w.onPath(".tool/bin", "bin", "other/bin", "")
		script := `tool; "$(which alias)"; other; grep -Rs private ` + w.home + `; touch $(command -v tool) $(command -v mine) 2>&1 | grep -c Read-only`
		w.inside(script).prints("the tool works").prints("mine works").prints("^2$").never("a private token")
		w.setenv("GEMINI_SANDBOX=false")
		w.inside(script).prints("dotfiles/.env:a private token").prints("^0$")
	})
}

func TestPythonUnderHome(t *testing.T) {
	each(t, []target{local.asUser()}, func(_ *testing.T, w *world) {
		w.installPython("pythons/3.0.1")
		w.installPython("second")
		w.host(`ln -s 3.0.1 ~/pythons/3 && ~/pythons/3/bin/python3 -m venv --without-pip .venv && echo .venv > .gitignore
			hook=~/.local/share/pipx/venvs/hook; ~/second/bin/python3 -m venv --without-pip $hook
			echo 'print("the hook ran")' > $(echo $hook/lib/*/site-packages)/hook.py
			printf '#!/bin/sh\nINSTALL_PYTHON=%s/bin/python\nexec $INSTALL_PYTHON -m hook\n' $hook > .git/hooks/pre-commit
			site=$(/usr/bin/python3 -c 'import site; print(site.USER_SITE)'); mkdir -p $site ~/.local/bin; echo 'print("the tool ran")' > $site/tool.py
			printf '#!/usr/bin/python3\nimport tool\n' > ~/.local/bin/tool; chmod +x .git/hooks/pre-commit ~/.local/bin/tool`)
		w.onPath(".local/bin")
		w.inside(`.venv/bin/python -c 'import sys; print(sys.base_prefix)' && tool && git commit -q --allow-empty -m x`).
			exits(0).prints("home/pythons/3").prints("the tool ran").says("the hook ran").never("warning")

		// The sandbox names a file of the user's as its interpreter.
		diary := w.write(w.home+"/diary/bin/python", "a private thought\n")
		w.inside("ln -sf " + diary + " .venv/bin/python").exits(0)
		w.inside("cat .venv/bin/python").fails().never("a private thought").says(`pyvenv.cfg" needs ".*diary/bin/python", which is no toolchain.*\nhint: .*--mount`)
		w.setenv("SANDBOX_MOUNTS=~/diary")
		w.inside("cat .venv/bin/python").prints("a private thought").never("warning")
	})
}
