package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"
	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/images"
	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/reexec"
)

// defaultContainer is the name that Gemini CLI uses when none is given.
const defaultContainer = "gemini-sandbox"

// lxc borrows the programs of an existing LXD or Incus container.
//
// That container has a network and a life of its own, so the guest does not run
// in it directly. The host's folders are attached to it as devices, and the
// native builder builds the usual sandbox from them inside.
type lxc struct {
	cli       program.Program
	container string
	guest     images.Guest
	// mapped is the user as the container knows them. Without one, the devices
	// must translate ids, which not every LXD, kernel and file system can.
	mapped *specs.User
}

func openLXC(ctx context.Context, o *Options) (driver, error) {
	if runtime.GOOS != "linux" {
		return nil, hint.Errorf("a container on another machine cannot mount the workspace").Try("use docker or podman")
	}
	cli, err := o.find("incus", "")
	if err != nil {
		if cli, err = o.find("lxc", "install LXD or Incus, or name another provider with -s"); err != nil {
			return nil, err
		}
	}
	l := &lxc{cli: cli, container: cmp.Or(o.Image.Name, defaultContainer)}
	l.cli.Argv = append(l.cli.Argv, "--force-local")
	return l, l.check(ctx)
}

func (l *lxc) check(ctx context.Context) error {
	tool := filepath.Base(l.cli.Argv[0])
	if strings.ContainsAny(l.container, ":/?#%") || strings.HasPrefix(l.container, "-") {
		return hint.Errorf("%q is not the name of a local container", l.container).Try("name one with --sandbox-image")
	}
	answer, err := l.cli.Within(ctx, answerLimit, "query", "/1.0/instances/"+l.container)
	if err != nil {
		return hint.Errorf("container %q: %w", l.container, err).
			Try(`name a running container with --sandbox-image, or make one with "%s launch IMAGE %s"`, tool, l.container)
	}
	var instance struct {
		Status string
		Config struct {
			IDMap string `json:"volatile.idmap.current"`
		}
	}
	if err := json.Unmarshal([]byte(answer), &instance); err != nil || instance.Status != "Running" {
		return hint.Errorf("container %q is not running", l.container).Try(`run "%s start %s"`, tool, l.container)
	}
	l.mapped = mapUser(ownUser(), instance.Config.IDMap)
	return nil
}

// mapUser returns a host user's ids in a container, if it has them.
func mapUser(user specs.User, idMap string) *specs.User {
	var ranges []struct {
		Isuid, Isgid           bool
		Hostid, Nsid, Maprange uint32
	}
	if json.Unmarshal([]byte(idMap), &ranges) != nil {
		return nil
	}
	inside, hasUID, hasGID := user, false, false
	for _, r := range ranges {
		if offset := user.UID - r.Hostid; r.Isuid && offset < r.Maprange {
			inside.UID, hasUID = r.Nsid+offset, true
		}
		if offset := user.GID - r.Hostid; r.Isgid && offset < r.Maprange {
			inside.GID, hasGID = r.Nsid+offset, true
		}
	}
	if privileged := len(ranges) == 0; privileged || hasUID && hasGID {
		return &inside
	}
	return nil
}

func (l *lxc) complete(ctx context.Context, p *Plan) (err error) {
	p.Name, p.Image = l.container, l.container
	if l.guest, err = p.addGuest(ctx, runtime.GOARCH); err != nil {
		return err
	}
	if l.mapped != nil && !p.user.chosen {
		p.Process.User = *l.mapped
	}
	p.addSystem()
	p.setEnv("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	return p.addMachine(!p.user.chosen)
}

func (l *lxc) render(p *Plan) launch {
	result := launch{env: l.cli.Env}
	if own := ownUser(); l.mapped == nil {
		result.hint = fmt.Sprintf("if ids cannot be shifted, map yours into the container and restart it: %s config set %s raw.idmap=$'uid %d %[3]d\\ngid %d %[4]d'",
			filepath.Base(l.cli.Argv[0]), l.container, own.UID, own.GID)
	}
	sources := topSources(p)
	device := func(i int) string { return fmt.Sprintf("iflow-%s-%d", p.id, i) }
	locate := func(hostPath string) string {
		i := slices.IndexFunc(sources, func(source string) bool { return paths.Within(hostPath, source) })
		return path.Join("/mnt", device(i), strings.TrimPrefix(hostPath, sources[i]))
	}
	for i, source := range sources {
		// A device that is not required cannot stop the container from starting if a
		// killed run leaves it behind.
		result.before = append(result.before, l.cli.With("config", "device", "add", l.container, device(i), "disk",
			"source="+source, "path="+locate(source), fmt.Sprint("shift=", l.mapped == nil), "required=false"))
		result.undo = append(result.undo, l.cli.With("config", "device", "remove", l.container, device(i)))
	}

	spec, _ := json.Marshal(p.spec(locate)) // it is plain data
	result.files = map[string][]byte{specFile: spec}
	iflow := l.guest.Command(locate(l.guest.Dir))
	result.argv = slices.Concat(l.cli.With("exec", l.container, "--force-noninteractive", "--cwd=/", "--"),
		iflow, []string{reexec.Spawn, locate(filepath.Join(p.scratch(), specFile))}, iflow)
	return result
}

// topSources returns the fewest host paths that hold all the plan's sources.
func topSources(p *Plan) (top []string) {
	sources := []string{p.scratch()}
	for _, mount := range p.Mounts {
		if mount.Type == "bind" {
			sources = append(sources, mount.Source)
		}
	}
	slices.Sort(sources)
	for _, source := range sources {
		if !paths.WithinAny(source, top) {
			top = append(top, source)
		}
	}
	return top
}

var collision = lazy.Regexp(`ETag|busy|operation`)

// changeDevices makes one change to a container. LXD reads and writes the list of
// devices whole, so of two changes at once, one is refused or lost. Runs take
// turns by locking the client program, which is the one file that all users share.
func changeDevices(ctx context.Context, client string, change func() (string, error)) error {
	turn := flock.New(client, flock.SetFlag(os.O_RDONLY))
	waiting, cancel := context.WithTimeout(ctx, undoTimeout/2)
	defer cancel()
	_, _ = turn.TryLockContext(waiting, 10*time.Millisecond) // anyone may hold it, so it cannot be a condition
	defer turn.Close()

	_, err := backoff.Retry(ctx, func() (string, error) {
		out, err := change()
		if err != nil && !collision().MatchString(err.Error()) {
			err = backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithMaxElapsedTime(undoTimeout))
	return err
}
