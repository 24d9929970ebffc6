package main

import (
	"os"

	"iflow/internal/shared/link"
)

var forwardedSignals = []os.Signal{os.Interrupt}

func (*app) control(os.Signal) link.Control { return link.Control{Signal: "SIGINT"} }
