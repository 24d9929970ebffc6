// Package keeper puts the terminal right when iflow cannot: after a panic in any
// goroutine, a fatal error of the runtime, or a kill. It is a second process that
// does nothing but wait.
package keeper

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
)

// role is the first argument of a keeper.
const role = "__keeper"

// modesOff undoes what the screen asks of a terminal.
const modesOff = ansi.ResetStyle + ansi.ShowCursor + ansi.ResetModeBracketedPaste + ansi.ResetModifyOtherKeys + ansi.DisableKittyKeyboard

// Start has the terminal of in and out put back as it now is, should this process
// die before it calls dismiss.
func Start(in, out *os.File) (dismiss func(), err error) {
	state, err := term.GetState(in.Fd())
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	news, tell, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer news.Close()
	cmd := exec.Command(self, role)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = news, out, in, []string{} // so it needs no further descriptor, and has no key
	// The first word of a crash wakes it, so that it is done before the shell is back.
	if err = errors.Join(json.NewEncoder(tell).Encode(state), debug.SetCrashOutput(tell, debug.CrashOptions{})); err == nil {
		err = cmd.Start()
	}
	dismiss = func() {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{}) // it only closes
		if cmd.Process != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
		tell.Close()
	}
	if err != nil {
		dismiss()
		return nil, err
	}
	return dismiss, nil
}

// Play never returns if the program was started as a keeper. It must be called from main.
func Play() {
	if len(os.Args) != 2 || os.Args[1] != role {
		return
	}
	if keep() != nil { // the terminal has gone, so there is nobody to tell
		os.Exit(1)
	}
	os.Exit(0)
}

// keep reads the terminal's state, and restores that at whatever comes next on
// its input, or at the end of it.
func keep() error {
	signal.Ignore(ignored...)
	news := bufio.NewReader(os.Stdin)
	line, err := news.ReadBytes('\n')
	if err != nil {
		return err
	}
	var state term.State
	if err := json.Unmarshal(line, &state); err != nil {
		return err
	}
	_, _ = news.ReadByte() // either outcome is the news
	if err := term.Restore(os.Stderr.Fd(), &state); err != nil {
		return err
	}
	if _, err := os.Stdout.WriteString(modesOff); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, news) // the dying process may have more to write
	return err
}
