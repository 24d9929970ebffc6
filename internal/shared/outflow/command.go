package outflow

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"time"
)

// linger is how long output is still taken after a command has exited, as from the "tee" of a wrapper.
const linger = time.Second

// Run is [exec.Cmd.Run] by way of [Start].
func Run(cmd *exec.Cmd) error {
	wait, err := Start(cmd)
	if err != nil {
		return err
	}
	return wait()
}

// Start starts a command, and returns what is to be called in place of [exec.Cmd.Wait].
// Its Stdout and Stderr must be comparable. If they are one writer, they share a pipe.
func Start(cmd *exec.Cmd) (wait func() error, err error) {
	var flows []*Flow
	shared := cmd.Stdout == cmd.Stderr
	for _, out := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		if _, isFile := (*out).(*os.File); isFile || *out == nil {
			continue
		}
		ours, theirs, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer theirs.Close() // which ends the flow if the command does not start
		flows, *out = append(flows, Follow(ours, *out)), theirs
		if shared {
			cmd.Stderr = theirs
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() error {
		err := cmd.Wait()
		deadline := time.Now().Add(linger)
		for _, f := range flows {
			f.CatchUp(deadline)
			err = cmp.Or(err, f.stop())
		}
		return err
	}, nil
}
