// Demo builds iflow and has it repair a small broken project, in the sandbox that
// needs no image unless you name another. It uses your model if one is configured, and otherwise a scripted one.
//
//	go run ./hack/demo
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"runtime"

	"iflow/hack/sample"
	"iflow/hack/scripted"
	"iflow/hack/tempproject"
)

func main() {
	if err := demo(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo() error {
	dir, err := os.MkdirTemp("", "iflow-demo-")
	if err != nil {
		return err
	}
	fmt.Println("Building iflow.")
	project, err := tempproject.New(dir)
	if err != nil {
		return err
	}
	defer project.Remove()
	if err := project.Fill(sample.Files().Files); err != nil {
		return err
	}

	run := project.Command(context.Background(), "--yolo", "-p", sample.Prompt)
	run.Stdout, run.Stderr = os.Stdout, os.Stderr
	if choice := project.Config.Sandbox.Choice; choice.Provider == "" && !choice.Off { // an engine would download its image
		local, has := map[string]string{"linux": "native", "darwin": "sandbox-exec"}[runtime.GOOS]
		if !has {
			return errors.New("here the sandbox needs an image, which takes a download\nhint: set IFLOW_SANDBOX=docker to go ahead")
		}
		run.Env = append(run.Env, "IFLOW_SANDBOX="+local)
	}
	if endpoint, err := project.Config.Endpoint(); err == nil {
		fmt.Printf("Using your model, %s.\n", endpoint.Model)
	} else {
		fmt.Println("No model is configured, so a scripted one plays its part. The sandbox, the tools and the tests are real.")
		server := httptest.NewServer(scripted.New(sample.Repair()...))
		defer server.Close()
		run.Env = append(run.Env, "IFLOW_BASE_URL="+server.URL, "IFLOW_MODEL_NAME="+scripted.Model)
	}
	fmt.Printf("\n$ iflow --yolo -p %q\n", sample.Prompt)
	return run.Run()
}
