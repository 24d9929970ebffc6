//go:build linux

// Command outsider uses iflow's exported packages as another module would, with no
// way to name what is internal. TestAnotherModuleUsesThePackages in cmd/iflow runs it
// in a scratch folder. It was written against the release, so add to it but change nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"iflow"
	"iflow/agent"
	"iflow/agent/memory"
	"iflow/agent/tools"
	"iflow/checkpoint"
	"iflow/images"
	"iflow/mounts"
	"iflow/profiles"
	"iflow/runner"
)

// An outsider can hold an agent, but cannot be its host.
var _ interface {
	Run(context.Context, string) error
	Close()
} = (*agent.Agent)(nil)

func main() {
	top := must(filepath.EvalSymlinks(must(os.Getwd())))
	project := filepath.Join(top, "project")
	check(os.Mkdir(project, 0o755))

	useTools(project)
	useMemory(project)
	useCheckpoints(top, project)
	useImages()
	useMounts(top, project)
	useRunner()
	useProfiles(top, project) // last, since it confines this process
	fmt.Println("ok")
}

func useTools(project string) {
	expect("a tool's older name", slices.ContainsFunc(tools.Spellings(), func(names []string) bool {
		return names[0] == "replace" && slices.Contains(names, "EditTool")
	}))
	check(os.Symlink("absent", filepath.Join(project, "link")))
	expect("where a path leads", tools.Target(filepath.Join(project, "link")) == filepath.Join(project, "absent"))
}

func useMemory(project string) {
	path := filepath.Join(project, "IFLOW.md")
	check(os.WriteFile(path, []byte("@style.md\n"), 0o644))
	check(os.WriteFile(filepath.Join(project, "style.md"), []byte("Use tabs.\n"), 0o644))
	check(memory.Append(path, "The tests are slow."))
	reader := memory.Reader{Limit: memory.MaxBytes}
	reader.Add(project, path)
	text := memory.Join(reader.Files, project)
	expect("an import and a saved fact", strings.Contains(text, "Use tabs.") && strings.Contains(text, "The tests are slow."))
}

func useCheckpoints(top, project string) {
	ctx, file := context.Background(), filepath.Join(project, "work.txt")
	store := checkpoint.New(checkpoint.Options{History: filepath.Join(top, "history"), Records: filepath.Join(top, "records"), Folders: []string{project}})
	check(os.WriteFile(file, []byte("before\n"), 0o644))
	saved := must(store.Create(ctx, checkpoint.Note{Tool: checkpoint.Manual, Subject: "label"}))
	check(os.WriteFile(file, []byte("after\n"), 0o644))

	var diff strings.Builder
	check(store.Diff(ctx, &diff, must(store.Find("label")), nil))
	expect("a diff", strings.Contains(diff.String(), "-before\n+after\n"))
	plan := must(store.Plan(ctx, saved, checkpoint.Scope{}))
	expect("a plan of one change", len(plan.Changes) == 1 && plan.Changes[0].Action == checkpoint.Replace)
	must(store.Restore(ctx, plan, checkpoint.Note{}))
	expect("the file restored", string(must(os.ReadFile(file))) == "before\n")
	_, err := store.Find("no such name")
	expect("an unknown checkpoint", errors.Is(err, checkpoint.ErrUnknown))
	check(store.Close())
}

func useImages() {
	expect("the named image", images.Request{Name: "debian"}.Wanted() == "debian")
	expect("the default image's recipe", strings.Contains(iflow.Dockerfile, "FROM "))
	_, err := images.Prune(context.Background(), images.Podman(filepath.Join(must(os.Getwd()), "absent"), nil), false)
	expect("an error from an engine that is missing", err != nil)
}

func useMounts(top, project string) {
	expect("the project's folders", slices.Equal(must(mounts.Folders(project, nil, top, false)), []string{project}))
	_, err := mounts.Folders(top, nil, top, false)
	expect("the home folder refused", err != nil)
	ordered := mounts.Order([]mounts.Mount{
		mounts.Bind(mounts.Protected, project, "/work/.git", false, "history"),
		mounts.Bind(mounts.Workspace, project, "/work", true, "the project")})
	expect("the outer mount first", ordered[0].Writable() && ordered[1].Destination == "/work/.git")
	expect("a writable share", slices.Equal(mounts.WritableShares("/a:/a:ro,/b:/b:rw", top), []string{"/b"}))
}

func useRunner() {
	expect("what Docker can do", slices.ContainsFunc(runner.Providers(), func(p runner.Provider) bool {
		return p.Name == "docker" && p.Confines && p.Images
	}))
}

func useProfiles(top, project string) {
	profile, parameters := profiles.Seatbelt{Folders: []string{project}, Home: top, Ports: []uint16{8877},
		Grants: []profiles.Grant{{Path: project, Access: profiles.Write}}}.Render()
	expect("a Seatbelt profile", strings.Contains(profile, "(deny default") && strings.Contains(strings.Join(parameters, "\n"), project))
	if err := profiles.CheckLandlock(); err != nil {
		fmt.Fprintln(os.Stderr, "Landlock is not tried:", err)
		return
	}
	const setNoNewPrivileges = 38
	runtime.LockOSThread()
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setNoNewPrivileges, 1, 0)
	expect("no new privileges", errno == 0)
	check(profiles.Seccomp())
	check(profiles.Landlock([]profiles.Grant{{Path: project, Access: profiles.Write}}))
	check(os.WriteFile(filepath.Join(project, "inside"), nil, 0o644))
	expect("a write outside refused", errors.Is(os.WriteFile(filepath.Join(top, "outside"), nil, 0o644), fs.ErrPermission))
}

func expect(what string, ok bool) {
	if !ok {
		panic("want " + what)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
