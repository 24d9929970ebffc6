// Command iflow-guest is the part of iflow that runs in a sandbox. Releases bring it along,
// since it starts faster. Without it, a Linux host mounts iflow itself.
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
