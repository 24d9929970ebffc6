// Package iflow holds the files at the top of the repository that the binary
// carries with it. The program itself is in cmd/iflow.
package iflow

import _ "embed" // for the Dockerfile

// Dockerfile builds the default sandbox image.
//
//go:embed Dockerfile
var Dockerfile string
