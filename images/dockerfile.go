package images

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// inputs is what a Dockerfile takes from outside itself.
type inputs struct {
	images []string
	// sources are paths and patterns in the context.
	sources []string
}

// parseInputs reads a Dockerfile, given the build's arguments as NAME=value.
func parseInputs(dockerfile []byte, buildArgs []string) (in inputs, err error) {
	parsed, err := parser.Parse(bytes.NewReader(dockerfile))
	if err != nil {
		return in, err
	}
	stages, globals, err := instructions.Parse(parsed.AST, nil)
	if err != nil {
		return in, err
	}
	if len(stages) == 0 {
		return in, errors.New("it has no FROM line")
	}

	lexer := shell.NewLex(parsed.EscapeToken)
	defaults := []string{"TARGETOS=linux", "TARGETARCH=" + runtime.GOARCH}
	expand := func(word string) (string, error) {
		expanded, _, err := lexer.ProcessWord(word, shell.EnvsFromSlice(slices.Concat(defaults, buildArgs)))
		return expanded, err
	}
	for _, global := range globals {
		for _, arg := range global.Args {
			if arg.Value != nil {
				value, _ := expand(*arg.Value) // the build will say what is wrong
				defaults = append(defaults, arg.Key+"="+value)
			}
		}
	}

	for i, stage := range stages {
		base, err := expand(stage.BaseName)
		if err != nil {
			return in, err
		}
		in.addImage(base, stages[:i])
		for _, command := range stage.Commands {
			in.addCommand(command, stages)
		}
	}
	return in, nil
}

func (in *inputs) addImage(name string, stages []instructions.Stage) {
	_, isStage := instructions.HasStage(stages, name)
	_, notIndex := strconv.Atoi(name)
	if !isStage && notIndex != nil && name != "scratch" && !strings.Contains(name, "$") && !slices.Contains(in.images, name) {
		in.images = append(in.images, name)
	}
}

func (in *inputs) addCommand(command instructions.Command, stages []instructions.Stage) {
	add := func(from string, sources ...string) {
		if from != "" {
			in.addImage(from, stages)
			return
		}
		for _, source := range sources {
			if strings.ContainsAny(source, `$"'\`) {
				source = "." // only the build knows what it stands for
			}
			in.sources = append(in.sources, source)
		}
	}
	switch c := command.(type) {
	case *instructions.CopyCommand:
		add(c.From, c.SourcePaths...)
	case *instructions.AddCommand:
		add("", c.SourcePaths...)
	case *instructions.RunCommand:
		_ = c.Expand(func(word string) (string, error) { return word, nil }) // this is what parses the mounts
		for _, mount := range instructions.GetMounts(c) {
			if mount.Type == instructions.MountTypeBind {
				add(mount.From, mount.Source)
			}
		}
	}
}
