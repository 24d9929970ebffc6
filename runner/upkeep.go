package runner

import (
	"context"
	"errors"
	"fmt"
	"os"

	"iflow/images"
	"iflow/internal/guest/native"
	"iflow/internal/host/disk"
	"iflow/internal/shared/hint"
)

// Check says why a provider is not usable here, if so. It pulls and builds nothing.
func (p Provider) Check(ctx context.Context, options Options) error {
	d, err := p.open(ctx, &options)
	if err != nil {
		return err
	}
	switch d := d.(type) {
	case *engine:
		if _, err := d.cli.Output(ctx, "info"); err != nil {
			return hint.Errorf("%w", err).Try("repair the engine until that command works")
		}
	case namespaces:
		return native.Try(ctx, d.self)
	}
	return nil
}

// Prune removes what killed runs have left, project images that have been
// replaced, and the copies of iflow that were made for containers. With all, it
// also removes every image that iflow built and every sandbox's home folder.
// It tells report of each thing that has gone.
func Prune(ctx context.Context, options Options, all bool, report func(string)) (err error) {
	cleared, live := sweep(ctx, &options)
	if cleared > 0 {
		report(fmt.Sprintf("what %d killed runs left", cleared))
	}
	for _, provider := range providers[:2] { // runsc shares Docker's images
		if d, unusable := provider.open(ctx, &options); unusable == nil {
			removed, failure := images.Prune(ctx, d.(*engine).images, all)
			for _, name := range removed {
				report(provider.Name + " image " + name)
			}
			err = errors.Join(err, failure)
		}
	}

	if live > 0 {
		options.warn("%d sandboxes are running, so the folders that they may use are kept", live)
		return err
	}
	folders := []string{options.state().Guests()}
	if all {
		folders = append(folders, options.state().Sandboxes())
	}
	for _, folder := range folders {
		if _, absent := os.Stat(folder); absent == nil {
			if failure := disk.RemoveAll(folder); failure != nil {
				err = errors.Join(err, failure)
			} else {
				report(folder)
			}
		}
	}
	return err
}
