package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

// Each archive begins with what the project is. It has the scripts "prepare" and "test",
// a pattern "count" for the line of a test that has passed, perhaps the "folder" to
// start in, and under "files/" the files of a project of ours.
//
//go:embed projects/*.txtar
var archives embed.FS

type project struct {
	name, what string
	parts      map[string]string
	// top is its repository.
	top string
}

func loadProjects(work string, only *regexp.Regexp) (projects []project) {
	entries, _ := archives.ReadDir("projects") // they are embedded
	for _, entry := range entries {
		data, _ := archives.ReadFile("projects/" + entry.Name())
		archive, name := txtar.Parse(data), strings.TrimSuffix(entry.Name(), ".txtar")
		p := project{name: name, what: strings.TrimSpace(string(archive.Comment)), parts: map[string]string{}, top: filepath.Join(work, name)}
		for _, file := range archive.Files {
			p.parts[file.Name] = string(file.Data)
		}
		if only.MatchString(name) {
			projects = append(projects, p)
		}
	}
	return projects
}

func (p project) part(name string) string { return strings.TrimSuffix(p.parts[name], "\n") }

// prepare does what a person would: it gets the project and its dependencies, runs the
// tests once, and commits. A project that has a commit is left as it is.
func (p project) prepare() error {
	if _, err := os.Stat(filepath.Join(p.top, ".git", "logs")); err == nil {
		return nil
	}
	err := errors.Join(os.RemoveAll(p.top), os.MkdirAll(p.top, 0o755))
	for name, content := range p.parts {
		if name, isFile := strings.CutPrefix(name, "files/"); isFile {
			path := filepath.Join(p.top, name)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
		}
	}
	if err != nil {
		return err
	}
	cmd := exec.Command("sh", "-ec", p.parts["prepare"]+`
		printf '%s\n' node_modules .venv target __pycache__ .pytest_cache .nyc_output coverage >> .gitignore
		git init -q; git add -A; git -c user.name=iflow -c user.email=iflow@example.invalid -c commit.gpgSign=false commit -qm first`)
	cmd.Dir = p.top
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	if first := p.test(); first.status != 0 || first.passed == 0 {
		return errors.Join(fmt.Errorf("its tests do not pass on the host:\n%s", first.output), os.RemoveAll(filepath.Join(p.top, ".git")))
	}
	return nil
}

// outcome is how one run of the tests went.
type outcome struct {
	status, passed int
	took           time.Duration
	output         []byte
}

// test runs the project's tests, under the command that wrapper begins.
func (p project) test(wrapper ...string) outcome {
	argv := slices.Concat(wrapper, []string{"sh", "-c", p.part("test")})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = filepath.Join(p.top, p.part("folder"))
	// The sandbox passes the two streams on apart, so in one pipe they could break each other's lines.
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	_ = cmd.Run() // the status tells
	took := time.Since(began)
	passed := regexp.MustCompile("(?m)"+p.part("count")).FindAll(stdout.Bytes(), -1)
	return outcome{cmd.ProcessState.ExitCode(), len(passed), took, append(stdout.Bytes(), stderr.Bytes()...)}
}
