// Command iflow-guest is the part of iflow that runs in a container. A Linux host
// mounts iflow itself; this is for hosts of another system or architecture.
package main

import (
	"fmt"
	"os"

	"iflow/internal/guest/roles"
)

func main() {
	roles.Play()
	fmt.Fprintln(os.Stderr, "iflow-guest is started by iflow, inside a sandbox")
	os.Exit(2)
}
