// Package scripted is an OpenAI-compatible model server that follows a script.
// Tests, the demo and benchmarks use it in place of a model:
//
//	server := httptest.NewServer(scripted.New(
//		scripted.Shell("go test ./..."),
//		scripted.Say("The tests said: {{result}}"),
//	))
//
// It refuses the requests that strict servers refuse. A [Vendor] plays a model for
// other vendors' agents.
package scripted

import "encoding/json"

// Model is the name of the model that the server plays.
const Model = "scripted"

// Summary is the answer to a request that offers no tools, such as one to
// summarize the history. Such a request uses up no step.
const Summary = "The script has been followed up to here."

// Call is a tool call that a step makes.
type Call struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// Step is one reply of the model.
type Step struct {
	// Text is what the model says. In it, "{{result}}" stands for the text of
	// the latest tool result.
	Text  string `json:"text"`
	Calls []Call `json:"calls"`
	// Expect, if set, is a regular expression that the results of the previous
	// step, joined by newlines, must match. Otherwise the request is refused.
	Expect string `json:"expect,omitempty"`
}

// Say returns a step that answers with text, which ends the agent's work.
func Say(text string) Step {
	return Step{Text: text}
}

// Tool returns a step that calls one tool. The arguments need not be valid JSON.
func Tool(name, argsJSON string) Step {
	return Step{Calls: []Call{{Name: name, Args: json.RawMessage(argsJSON)}}}
}

// Shell returns a step that runs command.
func Shell(command string) Step {
	quoted, _ := json.Marshal(command) // a string always encodes
	return Tool("run_shell_command", `{"command":`+string(quoted)+`}`)
}

// Expecting returns the step with its Expect set to pattern.
func (s Step) Expecting(pattern string) Step {
	s.Expect = pattern
	return s
}
