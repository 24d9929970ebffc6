// Serve plays a scripted model on a loopback port until it is interrupted. It
// prints the URL to use as IFLOW_BASE_URL; the model's name is "scripted".
//
// Usage:
//
//	go run ./hack/scripted/serve [-port N] SCRIPT.json
//
// The script is a list of steps:
//
//	[
//	  {"calls": [{"name": "run_shell_command", "args": {"command": "uname"}}]},
//	  {"expect": "Linux", "text": "This is {{result}}"}
//	]
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"

	"iflow/hack/scripted"
)

func main() {
	port := flag.Int("port", 0, "the port to listen on; 0 picks a free one")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: serve [-port N] SCRIPT.json")
		os.Exit(2)
	}
	if err := serve(flag.Arg(0), *port); err != nil {
		fmt.Fprintln(os.Stderr, "serve:", err)
		os.Exit(1)
	}
}

func serve(path string, port int) error {
	script, err := os.Open(path)
	if err != nil {
		return err
	}
	defer script.Close()
	decoder := json.NewDecoder(script)
	decoder.DisallowUnknownFields()
	var steps []scripted.Step
	if err := decoder.Decode(&steps); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/v1\n", listener.Addr())
	return http.Serve(listener, scripted.New(steps...))
}
