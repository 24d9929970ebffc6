package runner

import (
	"context"
	"encoding/csv"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"iflow/images"
	"iflow/internal/host/program"
	"iflow/internal/host/remote"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/reexec"
	"iflow/mounts"
)

// engine drives Docker and Podman, which take nearly the same command line.
// Going through that keeps every flag in SANDBOX_FLAGS working.
type engine struct {
	cli    program.Program
	images images.Engine
	// dialect is the flags that are particular to this engine.
	dialect []string
	ids     idMapping
	// limitsPids is false for an engine with no cgroup to do it in.
	limitsPids bool
	// sharesKernel is false for one in a virtual machine, which cannot lay an overlay on the host's folders.
	sharesKernel bool
	// snap is Docker from a snap, under whose AppArmor profile no container starts with no-new-privileges.
	snap bool
	// far is the address of one on another machine.
	far string

	imageID string
}

// idMapping is how a container's ids relate to the host's.
type idMapping int

const (
	// sameIDs is a daemon that runs as root, or a machine that translates.
	sameIDs idMapping = iota
	// userIsRoot is rootless Docker: the user's files belong to the container's root.
	userIsRoot
	// userIsAnyone is rootless Podman, which maps the user to the id asked for.
	userIsAnyone
)

func (e *engine) complete(ctx context.Context, p *Plan) error {
	if err := p.readFlags(); err != nil {
		return err
	}
	image := images.Image{Name: p.options.Image.Wanted(), Arch: runtime.GOARCH}
	if !p.options.Rehearse {
		var err error
		if image, err = images.Resolve(ctx, e.images, p.options.Image); err != nil {
			return imageError{err}
		}
	}
	e.imageID, p.Image, p.Name = image.ID, image.Name, containerName(image.Name, p.id)
	p.Process.NoNewPrivileges = !e.snap // the guest then sees to it
	if e.far != "" {
		p.Choice = "at " + e.far
		p.addFarMachine(reexec.FarGuest)
		return nil
	}
	if _, err := p.addGuest(ctx, image.Arch); err != nil {
		return err
	}

	ownsFiles := !p.user.images && (!p.user.chosen || e.ids == userIsAnyone)
	if e.ids == userIsRoot && ownsFiles {
		p.Process.User.UID, p.Process.User.GID = 0, 0
	}
	if ownsFiles && e.sharesKernel && e.ids == sameIDs {
		p.Process.User.AdditionalGids = ownGroups()
	}
	if ownsFiles && e.sharesKernel {
		p.addCaches()
	}
	return p.addMachine(ownsFiles)
}

// imageError is an [errImage] that reads as its cause.
type imageError struct{ error }

func (e imageError) Unwrap() []error { return []error{e.error, errImage} }

var unfitForName = lazy.Regexp(`[^\w.-]+`)

// containerName is the image's name and tag, and the run's id.
func containerName(image, id string) string {
	name, _, _ := strings.Cut(path.Base(image), "@")
	return unfitForName().ReplaceAllString(name, "-") + "-" + id
}

func (e *engine) render(p *Plan) launch {
	command, mounted, result := p.Process.Args, p.Mounts, launch{env: e.cli.Env, undo: [][]string{e.cli.With("rm", "--force", "--volumes", p.Name)}}
	if e.far != "" {
		command, mounted = remote.Receiver(reexec.FarGuest, false), nil
		for _, folder := range p.farFolders() { // a volume would belong to root
			mounted = append(mounted, tmpfs(folder, ""))
		}
		result.explain = func(err error) error {
			return hint.Or(err, `see whether "docker run" works, with an image that has sh, head and the other usual tools`)
		}
	}
	args := []string{
		"run", "--rm", "--interactive", "--name=" + p.Name, "--label=iflow.run=" + p.id, "--pull=never",
		"--read-only", "--cap-drop=ALL",
		// SELinux would otherwise need the user's files relabelled.
		"--security-opt=label=disable",
		// Each of these would hold or record the guest's stdio, which is the link.
		"--init=false", "--log-driver=none", "--no-healthcheck",
		"--workdir=/", "--entrypoint=" + command[0],
	}
	if p.Process.NoNewPrivileges {
		args = append(args, "--security-opt=no-new-privileges")
	}
	args = append(args, e.dialect...)
	if !hasFlag(p.Flags, networkFlags...) {
		args = append(args, "--network=none")
	}
	if p.Network == Private {
		args = append(args, "--hostname="+hostname)
	}
	if limit := *p.Pids.Limit; e.limitsPids {
		args = append(args, fmt.Sprint("--pids-limit=", limit))
	} else {
		args = append(args, fmt.Sprintf("--ulimit=nproc=%d:%[1]d", limit))
	}
	args = append(args, e.userFlags(p)...)
	for _, mount := range mounted {
		args = append(args, mountFlag(mount))
	}
	result.argv = e.cli.With(slices.Concat(args, p.Flags, []string{e.imageID}, command[1:])...)
	return result
}

func (e *engine) userFlags(p *Plan) (flags []string) {
	u := p.Process.User
	switch {
	case p.user.images:
		return nil
	case e.ids == userIsAnyone && p.user.chosen:
		flags = []string{fmt.Sprintf("--userns=keep-id:uid=%d,gid=%d", u.UID, u.GID)}
	case e.ids == userIsAnyone:
		flags = []string{"--userns=keep-id"}
	}
	for _, group := range u.AdditionalGids {
		flags = append(flags, fmt.Sprint("--group-add=", group))
	}
	return append(flags, fmt.Sprintf("--user=%d:%d", u.UID, u.GID))
}

func mountFlag(m mounts.Mount) string {
	if m.Type == "tmpfs" {
		return "--tmpfs=" + m.Destination + ":" + strings.Join(m.Options, ",")
	}
	fields := []string{"type=bind", "source=" + m.Source, "target=" + m.Destination}
	if m.Type == overlay { // a volume with no name, which goes with the container
		fields = []string{"type=volume", "target=" + m.Destination, "volume-opt=type=overlay", "volume-opt=device=overlay", "volume-opt=o=" + strings.Join(m.Options, ",")}
	}
	if !m.Writable() {
		fields = append(fields, "readonly")
	}
	// Both engines read the value as CSV, so a comma in a path stays a comma.
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // a builder takes all
	return "--mount=" + strings.TrimSuffix(record.String(), "\n")
}
