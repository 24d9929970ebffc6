package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
)

const (
	maxInput = 8 << 20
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
