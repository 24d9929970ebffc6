package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/headless"
	"iflow/internal/ui/terminal"
)

// promptOptions are the flags of a headless run.
type promptOptions struct {
	prompt, format, schema string
}

// runPrompt works on one prompt, with nobody to ask.
func (a *app) runPrompt(cmd *cobra.Command, options promptOptions, args []string) error {
	format, err := headless.ParseFormat(options.format)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	printer := headless.New(format, a.out, a.err)
	printer.Broken = func(err error) {
		if errors.Is(err, syscall.EPIPE) {
			cancel(errOutputClosed)
		}
	}

	var outcome task.Outcome
	if options.prompt != "" && len(args) > 0 {
		err = hint.Errorf("there are two prompts: one after -p, and %q", strings.Join(args, " ")).Try("put the whole prompt in quotes")
	} else {
		outcome, err = a.work(ctx, cmd, printer, options.prompt+strings.Join(args, " "), options.schema)
	}
	if cause := context.Cause(ctx); errors.Is(cause, errOutputClosed) {
		err = cause
	}
	failure := classify(err)
	if err := printer.Finish(outcome, failure); failure == nil {
		return outputError(err)
	}
	return exitStatus(failure.Code)
}

func (a *app) work(ctx context.Context, cmd *cobra.Command, printer *headless.Printer, prompt, schema string) (_ task.Outcome, err error) {
	options := task.Options{Frontend: printer, Version: version(), Model: true, Once: true, Resume: a.sessions.resumed()}
	if cmd.Flags().Changed(schemaFlag) {
		printer.OnlyValue()
		options.Schema, err = readSchema(schema)
	}
	if err == nil {
		options.Config, err = read(cmd, true, printer.Warn)
	}
	if err != nil {
		return task.Outcome{}, err
	}
	t, err := task.Open(ctx, options)
	if err != nil {
		return task.Outcome{}, err
	}
	if prompt != "" || len(t.Proposed()) == 0 {
		prompt, err = readPrompt(ctx, prompt, a.in, printer.Warn)
	}
	if err == nil {
		_, err = t.Prompt(ctx, prompt)
	}
	return t.Close(), err
}

const schemaFlag = "output-schema"

// readSchema takes the name of a file, or the schema itself.
func readSchema(value string) (*task.Schema, error) {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		return task.ParseSchema("the schema", []byte(value))
	}
	var data []byte
	file, err := os.Open(value)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxSchema+1))
	}
	if len(data) > maxSchema {
		err = fmt.Errorf("%s is larger than %d KiB", value, maxSchema>>10)
	}
	if err != nil {
		return nil, hint.Errorf("%w: --%s: %w", task.ErrInput, schemaFlag, err).Try("name a file that holds a JSON Schema")
	}
	return task.ParseSchema(value, data)
}

const (
	maxSchema = 256 << 10
	maxInput  = 8 << 20
	// inputPatience is how long input may take to begin before that is mentioned.
	inputPatience = 3 * time.Second
	// socketPatience is how long a socket may. Programs that start iflow often
	// leave one open and never write to it, while a shell's pipe always ends.
	socketPatience = 500 * time.Millisecond
)

// readPrompt puts what is piped in before the prompt.
func readPrompt(ctx context.Context, prompt string, stdin *os.File, warn func(string)) (string, error) {
	if info, err := stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice == 0 {
		optional := prompt != "" && info.Mode()&os.ModeSocket != 0
		piped, err := readInput(ctx, stdin, optional, warn)
		if err != nil {
			return "", err
		}
		if piped = strings.TrimRight(piped, "\r\n"); piped != "" && prompt != "" {
			piped += "\n\n"
		}
		prompt = piped + prompt
	}
	if strings.TrimSpace(prompt) == "" {
		return "", hint.Errorf("%w: there is no prompt", task.ErrInput).Try("pass one with -p, or pipe it in")
	}
	return prompt, nil
}

func readInput(ctx context.Context, stdin io.Reader, optional bool, warn func(string)) (string, error) {
	var text []byte
	begun, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		input := bufio.NewReader(io.LimitReader(stdin, maxInput+1))
		_, _ = input.Peek(1) // ReadAll meets the same error
		close(begun)
		var err error
		text, err = io.ReadAll(input)
		ended <- err
	}()

	patience := time.After(inputPatience)
	if optional {
		patience = time.After(socketPatience)
	}
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-begun:
			begun, patience = nil, nil
		case <-patience:
			if optional {
				warn("standard input is a socket that has sent nothing, so it is not read")
				return "", nil
			}
			warn("waiting for standard input\nhint: if none is coming, add </dev/null")
		case err := <-ended:
			return decodeInput(text, err)
		}
	}
}

func decodeInput(text []byte, err error) (string, error) {
	switch {
	case err != nil:
		return "", fmt.Errorf("%w: standard input: %w", task.ErrInput, err)
	case len(text) > maxInput:
		return "", hint.Errorf("%w: standard input is over the limit of %d MiB", task.ErrInput, maxInput>>20).
			Try("save it in the project, and name the file in the prompt")
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	return string(decoded), err
}

const interactiveFlag = "prompt-interactive"

func inCI() bool {
	is, _ := strconv.ParseBool(os.Getenv("CI"))
	return is
}

// converse starts an interactive session if a person is there, and otherwise a headless run.
func (a *app) converse(cmd *cobra.Command, options promptOptions, args []string) error {
	flags := cmd.Flags()
	first, _ := flags.GetString(interactiveFlag) // it is our own
	atTerminal := a.atTerminal()
	switch asked := flags.Changed(interactiveFlag); {
	case asked && (flags.Changed("prompt") || len(args) > 0):
		return hint.Errorf("%w: there are two prompts: one after -i, and another after -p or by itself", task.ErrInput).Try("give one prompt, and put it in quotes")
	case asked && flags.Changed(schemaFlag):
		return hint.Errorf("%w: --%s is for a headless run", task.ErrInput, schemaFlag).Try("use -p in place of -i")
	case asked && !atTerminal:
		return hint.Errorf("%w: -i needs a terminal for its input and output", task.ErrInput).Try("use -p with a pipe")
	case !asked && (!atTerminal || inCI() || flags.Changed("prompt") || flags.Changed("output-format") || flags.Changed(schemaFlag)):
		return a.runPrompt(cmd, options, args)
	}

	if err := refuseMistyped(args); err != nil {
		return err
	}
	cfg, err := read(cmd, false, a.warn)
	if err != nil {
		return err
	}
	_, err = a.attend(cmd.Context(), terminal.Options{Prompt: first + strings.Join(args, " "),
		Task: task.Options{Config: cfg, Version: version(), Model: true, Resume: a.sessions.resumed()}})
	return err
}

// attend holds an interactive session, and reports on it.
func (a *app) attend(ctx context.Context, options terminal.Options) (task.Outcome, error) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	outliveClosedPipes()
	options.In, options.Out, options.Warn = a.in, a.out, a.warn
	outcome, err := terminal.Run(ctx, options)
	if outcome.Report != nil {
		fmt.Fprintln(a.err)
	}
	a.report(outcome)
	return outcome, err
}
