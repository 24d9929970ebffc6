package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/host/disk"
	"iflow/internal/host/userenv/caches"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// overlay is the type of a mount that shows the host's folder under a private layer.
const overlay = "overlay"

// addCaches shows the host's caches, each under a layer that takes all changes. With
// an image, it shows only those that suit any system.
func (p *Plan) addCaches() {
	var layers string
	for _, cache := range p.options.Caches {
		// What the user has shared is not to be covered.
		shared := func(m mounts.Mount) bool { return m.Role == mounts.Shared && paths.Within(m.Destination, cache.Root) }
		if p.Provider.Images && !cache.Portable || slices.ContainsFunc(p.View.Mounts, shared) {
			continue
		}
		var err error
		if layers == "" {
			layers, err = p.lockLayers()
		}
		if err == nil {
			err = p.addCache(cache, filepath.Join(layers, cache.Name))
		}
		if err != nil {
			p.options.warn("the sandbox does not get your %s cache: %v", cache.Name, err)
		}
	}
}

// lockLayers returns a folder of the project's that no other sandbox is using, since
// the kernel allows a layer in one overlay at a time. Each provider has its own, since
// they mark files in different ways.
func (p *Plan) lockLayers() (string, error) {
	kept, err := p.kept("caches")
	for n := 1; err == nil; n++ {
		dir := filepath.Join(kept, fmt.Sprint(p.Provider.Name, "-", n))
		lock := flock.New(dir + ".lock")
		var locked bool
		if locked, err = lock.TryLock(); locked {
			p.layers = lock
			return dir, nil
		}
	}
	return "", err
}

func (p *Plan) addCache(cache caches.Cache, layer string) error {
	mask, upper, work := filepath.Join(p.scratch(), "mask-"+cache.Name), filepath.Join(layer, "upper"), filepath.Join(layer, "work")
	for _, dir := range []string{cache.Source, mask, layer} {
		if strings.ContainsAny(dir, `,:="\`) {
			return fmt.Errorf("an overlay cannot have the punctuation in %s", dir)
		}
	}
	err := errors.Join(os.MkdirAll(mask, 0o700), os.MkdirAll(upper, 0o700), os.MkdirAll(work, 0o700))
	for _, name := range cache.Masked {
		err = errors.Join(err, disk.Whiteout(filepath.Join(mask, name)))
	}
	if err == nil && cache.Root != cache.Destination {
		err = p.addCacheRoot(cache, filepath.Join(layer, "root"))
	}
	if err != nil {
		return err
	}
	p.mount(mounts.Mount{Role: mounts.System, Why: "your " + cache.Name + " cache; changes go to a layer that is kept for this project",
		Mount: specs.Mount{Type: overlay, Source: cache.Source, Destination: cache.Destination,
			Options: []string{"lowerdir=" + mask + ":" + cache.Source, "upperdir=" + upper, "workdir=" + work}}})
	p.setEnv(cache.Env...)
	return nil
}

// addCacheRoot puts a folder of the project's in place of the one around a cache, which
// may hold the tool's logins.
func (p *Plan) addCacheRoot(cache caches.Cache, dir string) error {
	// Left to the engine, the mount point could belong to root.
	errs := []error{os.MkdirAll(dir, 0o700), os.Mkdir(filepath.Join(dir, filepath.Base(cache.Destination)), 0o700)}
	if cache.Name == "cargo" { // its settings and programs stay in the sandbox's home folder
		// Nor may one run leave others here for the next.
		errs = append(errs, os.RemoveAll(filepath.Join(dir, "config")), os.RemoveAll(filepath.Join(dir, "config.toml")))
		errs = append(errs, os.Symlink(path.Join(p.Home, ".cargo", "config.toml"), filepath.Join(dir, "config.toml")))
		p.setEnv("CARGO_INSTALL_ROOT=" + path.Join(p.Home, ".cargo"))
	}
	err := errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, fs.ErrExist) })...)
	if err == nil {
		p.mount(mounts.Bind(mounts.System, dir, cache.Root, true, "in place of your "+cache.Name+" folder, and kept for this project"))
	}
	return err
}
