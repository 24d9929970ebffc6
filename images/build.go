package images

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

const lockPoll = 100 * time.Millisecond

// build is one job for an engine.
type build struct {
	// dir holds the Dockerfile and, beside it, the context.
	dir          string
	name, recipe string
	flags        flags
}

func (b build) dockerfile() string { return filepath.Join(b.dir, "Dockerfile") }
func (b build) context() string    { return filepath.Join(b.dir, "context") }

// prepare writes the Dockerfile and makes an empty context.
func (b build) prepare(dockerfile []byte) error {
	return errors.Join(os.WriteFile(b.dockerfile(), dockerfile, 0o600), os.Mkdir(b.context(), 0o755))
}

// flags is BUILD_SANDBOX_FLAGS: those that mean the same to both engines.
type flags struct {
	// args and labels are NAME=value.
	args, labels, hosts, secrets        []string
	target, network, platform, progress string
	noCache, pull, quiet                bool
}

func parseFlags(line string, env []string) (f flags, err error) {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.StringArrayVar(&f.args, "build-arg", nil, "")
	set.StringArrayVar(&f.labels, "label", nil, "")
	set.StringArrayVar(&f.hosts, "add-host", nil, "")
	set.StringArrayVar(&f.secrets, "secret", nil, "")
	set.StringVar(&f.target, "target", "", "")
	set.StringVar(&f.network, "network", "", "")
	set.StringVar(&f.platform, "platform", "", "")
	set.StringVar(&f.progress, "progress", "auto", "")
	set.BoolVar(&f.noCache, "no-cache", false, "")
	set.BoolVar(&f.pull, "pull", false, "")
	set.BoolVarP(&f.quiet, "quiet", "q", false, "")

	list, err := words.Split(line, env)
	if err == nil {
		err = set.Parse(list)
	}
	if err == nil && set.NArg() > 0 {
		err = fmt.Errorf("%q belongs to no flag", set.Arg(0))
	}
	if err != nil {
		var known []string
		set.VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		return f, hint.Errorf("BUILD_SANDBOX_FLAGS %q: %w", line, err).Try("the flags are %s", strings.Join(known, ", "))
	}
	for i, arg := range f.args {
		if !strings.Contains(arg, "=") {
			f.args[i] += "=" + expand.ListEnviron(env...).Get(arg).String()
		}
	}
	return f, nil
}
