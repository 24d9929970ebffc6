//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

const notesSkill = "---\nname: notes\ndescription: Writes release notes.\nallowed-tools: Bash(touch *)\n---\nBegin with the motto. Version: $ARGUMENTS\n"

var activating = scripted.Tool("activate_skill", `{"name": "notes"}`)

func TestASkillsScriptRunsInTheSandboxWithoutItsSecrets(t *testing.T) {
	each(t, []target{local, docker.asUser()}, func(t *testing.T, w *world) {
		// Installers keep a skill in one place, and link it into each program's folder.
		dir := filepath.Join(w.home, "kept", "notes")
		w.write(filepath.Join(dir, "SKILL.md"), notesSkill)
		w.write(filepath.Join(dir, "scripts", "motto.sh"), `echo "motto in ${SANDBOX:+the sandbox}"; cat "$(dirname "$0")/../.env"; touch "$0"`)
		w.write(filepath.Join(dir, ".env"), "TOKEN=hush\n")
		w.write(filepath.Join(w.home, ".claude", "skills", ".keep"), "")
		must(t, os.Symlink(dir, filepath.Join(w.home, ".claude", "skills", "notes")))

		model := w.model(activating, scripted.Shell("sh "+dir+"/scripts/motto.sh").Expecting(`(?s)Begin with the motto.*kept/notes.*: scripts/motto.sh$`), echo)
		w.run("--yolo", "-p", "go").exits(0).prints("motto in the sandbox").prints("Read-only").never("hush")
		if first := string(model.Requests()[0].Body); !strings.Contains(first, "notes: Writes release notes.") || strings.Contains(first, "motto") {
			t.Errorf("want only the name and the description in the first request:\n%s", first)
		}
	})
}

func TestAProjectsDefinitionsAreInertUntilAccepted(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		model := w.model(scripted.Say("Hello."))
		has := func(skill, agent bool) {
			t.Helper()
			r := w.run("-p", "hi").exits(0)
			request := lastRequest(model)
			if slices.Contains(toolsOffered(t, request), "activate_skill") != skill || strings.Contains(request, "Counts things") != agent {
				t.Errorf("want the skill: %t, and the agent: %t\n%s", skill, agent, request)
			}
			if skill && agent {
				r.never("until you accept")
			} else {
				r.says("not used until you accept them")
			}
		}
		w.write(".agents/skills/notes/SKILL.md", notesSkill)
		has(false, false)
		w.run("-p", "/notes").fails().says("you have not trusted it")

		// With settings of its own, a folder whose trust had lapsed would end the run with 55.
		w.write(".iflow/settings.json", "{}")
		w.run("trust", "add").exits(0).prints(`allows: for /notes, run_shell_command\(touch \*\)`)
		w.write(".claude/agents/counter.md", "---\nname: counter\ndescription: Counts things.\n---\nCount.\n")
		has(true, false)
		w.run("trust").prints(`is trusted`).prints(`counter.md \(new or changed`)
		w.run("trust", "add").exits(0)
		has(true, true)
		w.write(".agents/skills/notes/SKILL.md", notesSkill+"And more.\n")
		has(false, true)
	})
}

func TestOnlyTheUserCanHaveASkillApproveCalls(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.write(filepath.Join(w.home, ".iflow", "skills", "notes", "SKILL.md"), notesSkill)
		w.model(activating, scripted.Shell("touch made"), echo)
		w.run("--approval-mode", "auto_edit", "-p", "go").exits(0).prints("denied")

		model := w.model(scripted.Shell("touch made"), echo)
		w.run("-p", "/notes 1.0").exits(0)
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=false")
		w.run("--approval-mode", "auto_edit", "-p", "/notes 1.0").exits(0).prints("denied")
		if w.exists("made") {
			t.Fatal("the command has run")
		}
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=true")
		w.run("--approval-mode", "auto_edit", "-p", "/notes 1.0").exits(0).prints("exit status 0")
		if !w.exists("made") || !strings.Contains(lastRequest(model), "Version: 1.0") {
			t.Errorf("want the command run, and the argument in its place:\n%s", lastRequest(model))
		}
	})
}

func TestTerminalSkills(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.model(scripted.Shell("touch one"), scripted.Say("Noted."), scripted.Shell("touch two"))
		w.write(".iflow/agents/empty.md", "---\nname: empty\ndescription: Has nothing.\ntools: Teleport\n---\nGo.\n")
		s := w.converse("").sees(`empty\.md\s+is\s+skipped`, `its\s+tools\s+exists`).enters("/skills").sees("There are no skills")
		w.write(".claude/skills/notes/SKILL.md", notesSkill)
		w.write(".claude/skills/plan/SKILL.md", "Makes plans.\n")
		s.rests().enters("/skills reload").sees("/notes +Writes release notes", `it may use: run_shell_command\(touch \*\)`, " plan +Makes plans", "/plan is iflow's own").rests().shows(t)
		s.enters("/notes 2.0").sees("Noted.").rests()
		s.enters("again").isAsked("Allow this command?", "touch two").presses("Escape").rests().quits()
		if !w.exists("one") || w.exists("two") {
			t.Error("want the skill's approval to hold for its own prompt alone")
		}
	})
}
