package tools

import (
	"errors"
	"fmt"
	"strings"
)

// maxFactBytes keeps a fact short enough for a person to read before approving it.
const maxFactBytes = 1000

type saveMemory struct {
	byHost
	Fact string `name:"fact" required:"true" doc:"One short statement that stands on its own."`
}

func (r saveMemory) subject() string { return r.Fact }

func (r saveMemory) validate() error {
	switch {
	case strings.TrimSpace(r.Fact) == "":
		return errors.New("fact is empty")
	case len(r.Fact) > maxFactBytes:
		return fmt.Errorf("fact is longer than %d bytes", maxFactBytes)
	}
	return nil
}
