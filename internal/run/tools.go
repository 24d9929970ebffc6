package run

import (
	"strings"
	"time"

	"iflow/internal/toolbox"
)

// personsPatience is how long after a server's start a person's prompt still waits
// for it. Unlike a headless run, a person can ask again once it is there.
const personsPatience = 2 * time.Second

func newToolbox(opts Options) *toolbox.Toolbox {
	options := toolbox.Options{Config: opts.Config, Version: strings.TrimPrefix(opts.UserAgent, "iflow/"), Warn: opts.Warn}
	if opts.Approver != nil {
		options.Patience = personsPatience
	}
	return toolbox.New(options)
}
