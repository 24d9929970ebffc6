package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Vendor plays a model for other vendors' agents, in their own protocols: Anthropic's messages,
// OpenAI's chat completions and responses, and Gemini's. Unlike a [Server], it is not strict.
//
// It answers each prompt by running Commands, one to a reply, with whichever shell tool
// the agent offers. Then it says Answer, which is also all that it says to a request without that tool.
type Vendor struct {
	// Key must come with each request.
	Key      string
	Commands []string
	Answer   string

	mu  sync.Mutex
	log []VendorRequest
}

// Each of a vendor's replies claims these counts.
const (
	VendorTokensIn  = 1000
	VendorTokensOut = 100
)

// VendorRequest is a request that a vendor has received.
type VendorRequest struct {
	Path   string
	Header http.Header
	Body   string
}

// Requests returns those so far, refused ones included.
func (v *Vendor) Requests() []VendorRequest {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.log)
}

func (v *Vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	v.mu.Lock()
	v.log = append(v.log, VendorRequest{r.URL.Path, r.Header, string(body)})
	id := fmt.Sprint(len(v.log))
	v.mu.Unlock()
	if !slices.Contains([]string{strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key")}, v.Key) {
		http.Error(w, `{"error":{"type":"authentication_error","message":"scripted: the key is wrong"}}`, http.StatusUnauthorized)
		return
	}
	var asked vendorRequest
	if err == nil {
		err = json.Unmarshal(body, &asked)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	out := &reply{w: w, id: id, model: asked.Model, streamed: asked.Stream || strings.HasSuffix(r.URL.Path, ":streamGenerateContent"), text: v.Answer}
	if done, shell := asked.results(), asked.shell(); shell != "" && done < len(v.Commands) {
		out.tool, out.args = shell, fmt.Sprintf(shellArguments[shell], quote(v.Commands[done]))
	}
	for ending, write := range protocols {
		if strings.HasSuffix(r.URL.Path, ending) {
			write(out)
			return
		}
	}
	http.NotFound(w, r)
}

// shellArguments are those of the agents' shell tools, by name.
var shellArguments = map[string]string{
	"Bash": `{"command":%s}`, "bash": `{"command":%s,"description":"A step"}`, "exec_command": `{"cmd":%s}`, "run_shell_command": `{"command":%s}`,
	scriptTool: `text(await tools.exec_command({cmd: %s}))`,
}

// scriptTool is Codex's for its newer models. It takes JavaScript, and not JSON.
const scriptTool = "exec"

// vendorRequest is what matters of a request, in any of the protocols.
type vendorRequest struct {
	Model                     string
	Stream                    bool
	Tools                     []vendorTool
	Messages, Input, Contents []vendorItem
}

type vendorTool struct {
	Name                        string
	Function                    struct{ Name string }
	Tools, FunctionDeclarations []vendorTool
}

type vendorItem struct {
	Type, Role string
	Content    json.RawMessage
	ToolCalls  []struct{} `json:"tool_calls"`
	Parts      []struct{ FunctionCall *struct{} }
	Tools      []vendorTool
}

// shell returns the name of the shell tool, if one is offered.
func (r vendorRequest) shell() string {
	tools := r.Tools
	for _, item := range r.Input {
		tools = append(tools, item.Tools...)
	}
	for i := 0; i < len(tools); i++ {
		if name := tools[i].Name + tools[i].Function.Name; shellArguments[name] != "" {
			return name
		}
		tools = slices.Concat(tools, tools[i].Tools, tools[i].FunctionDeclarations)
	}
	return ""
}

// results counts the calls since the model's last answer.
func (r vendorRequest) results() (count int) {
	for _, item := range slices.Concat(r.Messages, r.Input, r.Contents) {
		var blocks []struct{ Type string }
		_ = json.Unmarshal(item.Content, &blocks) // it may be text
		switch {
		case item.Type == "function_call", item.Type == "custom_tool_call", item.ToolCalls != nil,
			slices.ContainsFunc(blocks, func(b struct{ Type string }) bool { return b.Type == "tool_use" }),
			slices.ContainsFunc(item.Parts, func(p struct{ FunctionCall *struct{} }) bool { return p.FunctionCall != nil }):
			count++
		case item.Role == "assistant" || item.Role == "model":
			count = 0
		}
	}
	return count
}
