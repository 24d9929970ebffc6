package editor

// This file is the updates about tool calls. The caller holds the feed's lock.

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

const todoTool = "write_todos"

// kinds has the built-in tools, and the verb that begins the title of each.
var kinds = map[string]struct {
	kind acp.ToolKind
	verb string
}{
	"read_file":                 {acp.ToolKindRead, "Read"},
	"read_many_files":           {acp.ToolKindRead, "Read"},
	"list_directory":            {acp.ToolKindRead, "List"},
	"glob":                      {acp.ToolKindSearch, "Find"},
	"grep_search":               {acp.ToolKindSearch, "Search for"},
	policy.WriteTool:            {acp.ToolKindEdit, "Write"},
	policy.ReplaceTool:          {acp.ToolKindEdit, "Edit"},
	policy.PatchTool:            {acp.ToolKindEdit, "Patch"},
	policy.ShellTool:            {acp.ToolKindExecute, ""},
	"list_background_processes": {acp.ToolKindRead, "List the background jobs"},
	"read_background_output":    {acp.ToolKindRead, "Read the output of"},
	"web_fetch":                 {acp.ToolKindFetch, "Fetch"},
	todoTool:                    {acp.ToolKindThink, "Plan"},
	policy.MemoryTool:           {acp.ToolKindOther, "Remember"},
	policy.AskTool:              {acp.ToolKindOther, "Ask"},
	policy.EnterPlanTool:        {acp.ToolKindSwitchMode, "Enter plan mode"},
	policy.ExitPlanTool:         {acp.ToolKindSwitchMode, "Carry out the plan"},
}

// toolCall is one that the editor is showing.
type toolCall struct {
	id acp.ToolCallId
	// Call has no tool if the call is not one of a built-in tool, with valid arguments.
	policy.Call
	// diff stays on show when the call has succeeded.
	diff []acp.ToolCallContent
}

// arguments are those of the built-in tools that an editor can use.
type arguments struct {
	Line       int64  `json:"start_line"`
	Dir        string `json:"dir_path"`
	Background bool   `json:"is_background"`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	Content    string
	Input      string
	Todos      []struct{ Description, Status string }
}

func argumentsOf(call policy.Call) (args arguments) {
	_ = json.Unmarshal([]byte(call.JSON()), &args) // it has been understood
	return args
}

func describe(call policy.Call) (string, acp.ToolKind) {
	if call.Server != "" {
		return title(call.Tool + " of the MCP server " + call.Server), acp.ToolKindOther
	}
	if known, is := kinds[call.Tool]; is {
		return title(strings.TrimSpace(known.verb + " " + call.Subject)), known.kind
	}
	return title(strings.TrimSpace(call.Tool + " " + call.Subject)), acp.ToolKindOther
}

func (th *thread) locations(call policy.Call) (places []acp.ToolCallLocation) {
	for _, name := range call.Files() {
		places = append(places, acp.ToolCallLocation{Path: th.located(name)})
	}
	if call.Tool == "read_file" && call.Server == "" {
		place := acp.ToolCallLocation{Path: th.located(call.Subject)}
		if line := argumentsOf(call).Line; line > 0 {
			place.Line = &line
		}
		places = append(places, place)
	}
	return places
}

func (f *feed) startCall(raw chat.Call, subject string) *toolCall {
	c := &toolCall{id: newCallID()}
	shown := policy.Call{Tool: cmp.Or(raw.Name, "A call"), Subject: subject}
	if understood, err := policy.Understand(raw); err == nil {
		c.Call, shown = understood, understood
	}
	f.calls[raw.ID] = c
	heading, kind := describe(shown)
	update := &acp.SessionUpdateToolCall{ToolCallId: c.id, Title: heading, Kind: kind, Status: acp.ToolCallStatusPending, Locations: f.thread.locations(c.Call)}
	if json.Valid([]byte(raw.Args)) {
		update.RawInput = json.RawMessage(strings.ToValidUTF8(raw.Args, "\uFFFD"))
	}
	f.send(acp.SessionUpdate{ToolCall: update})
	return c
}

func (f *feed) allowCall(e session.ToolAllowed) {
	c := f.calls[e.Call.ID]
	if c == nil {
		return
	}
	changes := []acp.ToolCallUpdateOpt{acp.WithUpdateStatus(acp.ToolCallStatusInProgress)}
	if understood, err := policy.Understand(e.Call); err == nil && understood.JSON() != c.JSON() { // by a hook
		c.Call = understood
		heading, _ := describe(understood)
		changes = append(changes, acp.WithUpdateTitle(heading), acp.WithUpdateRawInput(json.RawMessage(understood.JSON())))
	}
	if e.Diff != "" {
		var places []acp.ToolCallLocation
		c.diff, places = f.thread.diffOf(c.Call, e.Diff)
		changes = append(changes, acp.WithUpdateContent(c.diff), acp.WithUpdateLocations(places))
	}
	f.send(acp.UpdateToolCall(c.id, changes...))
}

func (f *feed) showOutput(e session.ToolOutput) {
	if c := f.calls[e.CallID]; c != nil {
		f.send(acp.UpdateToolCall(c.id, acp.WithUpdateContent([]acp.ToolCallContent{verbatim("", e.Tail)})))
	}
}

func (f *feed) finishCall(result chat.Result, callID string) {
	c := f.calls[callID]
	if c == nil {
		return
	}
	delete(f.calls, callID)
	status, content := acp.ToolCallStatusCompleted, c.diff
	if result.Failure != "" {
		status, content = acp.ToolCallStatusFailed, nil
	}
	if content == nil {
		content = resultContent(result)
	}
	f.send(acp.UpdateToolCall(c.id, acp.WithUpdateStatus(status), acp.WithUpdateContent(content)))
	if c.Tool == todoTool && result.Failure == "" {
		f.send(acp.UpdatePlan(planOf(c.Call)...))
	}
}

func resultContent(result chat.Result) []acp.ToolCallContent {
	const maxBytes = 32 << 10 // the model has all of it
	text, content := result.Text, []acp.ToolCallContent{}
	if len(text) > maxBytes {
		text = fmt.Sprintf("%s\n[%d bytes are not shown]\n%s", text[:maxBytes/2], len(text)-maxBytes, text[len(text)-maxBytes/2:])
	}
	if strings.TrimSpace(text) != "" {
		content = append(content, verbatim("", text))
	}
	for _, image := range result.Images {
		content = append(content, acp.ToolContent(imageBlock(image)))
	}
	return content
}

func imageBlock(image chat.Image) acp.ContentBlock {
	return acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Data), image.MediaType)
}

// planOf puts into words the two states of a task that the protocol lacks.
func planOf(call policy.Call) []acp.PlanEntry {
	entries := []acp.PlanEntry{}
	for _, todo := range argumentsOf(call).Todos {
		entry := acp.PlanEntry{Content: title(todo.Description), Priority: acp.PlanEntryPriorityMedium, Status: acp.PlanEntryStatusPending}
		switch todo.Status {
		case "in_progress":
			entry.Status = acp.PlanEntryStatusInProgress
		case "completed":
			entry.Status = acp.PlanEntryStatusCompleted
		case "cancelled":
			entry.Content, entry.Status = entry.Content+" (cancelled)", acp.PlanEntryStatusCompleted
		case "blocked":
			entry.Content += " (blocked)"
		}
		entries = append(entries, entry)
	}
	return entries
}
