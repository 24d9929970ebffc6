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
	policy.AgentTool:            {acp.ToolKindThink, "Hand over to"},
	policy.SkillTool:            {acp.ToolKindRead, "Use the skill"},
	policy.AskTool:              {acp.ToolKindOther, "Ask"},
	policy.EnterPlanTool:        {acp.ToolKindSwitchMode, "Enter plan mode"},
	policy.ExitPlanTool:         {acp.ToolKindSwitchMode, "Carry out the plan"},
}

// caller is the sub-agent that makes a call, with the call that started it. It is empty for the model itself.
type caller struct{ errand, agent string }

// callKey names a call while it is open. A model may use an ID again, so the editor gets others.
type callKey struct {
	caller
	id string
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

func (f *feed) showCall(by caller, event session.Event) {
	switch e := event.(type) {
	case session.ToolStarted:
		f.startCall(by, e.Call, e.Subject)
	case session.ToolAllowed:
		f.allowCall(callKey{by, e.Call.ID}, e)
	case session.ToolOutput:
		if c := f.calls[callKey{by, e.CallID}]; c != nil {
			f.send(acp.UpdateToolCall(c.id, acp.WithUpdateContent([]acp.ToolCallContent{verbatim("", e.Tail)})))
		}
	case session.ToolFinished:
		f.finishCall(callKey{by, e.Call.ID}, e.Result)
	}
}

func (f *feed) startCall(by caller, raw chat.Call, subject string) *toolCall {
	c := &toolCall{id: newCallID()}
	shown := policy.Call{Tool: cmp.Or(raw.Name, "A call"), Subject: subject}
	if understood, err := policy.Understand(raw); err == nil {
		c.Call, shown = understood, understood
	}
	if shown.Subject = cmp.Or(shown.Subject, subject); shown.Tool == policy.AgentTool {
		shown.Subject = session.ErrandOf(raw).Agent
	}
	f.latest = callKey{by, raw.ID}
	f.calls[f.latest] = c
	heading, kind := describe(shown)
	if by.agent != "" {
		heading = title(by.agent + ": " + heading)
	}
	update := &acp.SessionUpdateToolCall{ToolCallId: c.id, Title: heading, Kind: kind, Status: acp.ToolCallStatusPending, Locations: f.thread.locations(c.Call)}
	if json.Valid([]byte(raw.Args)) {
		update.RawInput = json.RawMessage(strings.ToValidUTF8(raw.Args, "\uFFFD"))
	}
	f.send(acp.SessionUpdate{ToolCall: update})
	return c
}

func (f *feed) allowCall(key callKey, e session.ToolAllowed) {
	c := f.calls[key]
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

func (f *feed) finishCall(key callKey, result chat.Result) {
	c := f.calls[key]
	if c == nil {
		return
	}
	delete(f.calls, key)
	status, content := acp.ToolCallStatusCompleted, c.diff
	if result.Failure != "" {
		status, content = acp.ToolCallStatusFailed, nil
	}
	if content == nil {
		content = resultContent(result)
	}
	f.send(acp.UpdateToolCall(c.id, acp.WithUpdateStatus(status), acp.WithUpdateContent(content)))
	if c.Tool == todoTool && key.agent == "" && result.Failure == "" {
		f.send(acp.UpdatePlan(planOf(c.Call)...))
	}
}

// maxResultBytes bounds what an editor is shown of a result. The model has all of it.
const maxResultBytes = 32 << 10

func resultContent(result chat.Result) []acp.ToolCallContent {
	text, content := result.Text, []acp.ToolCallContent{}
	if len(text) > maxResultBytes {
		text = fmt.Sprintf("%s\n[%d bytes are not shown]\n%s", text[:maxResultBytes/2], len(text)-maxResultBytes, text[len(text)-maxResultBytes/2:])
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
	if !chat.IsPicture(image.MediaType) {
		return acp.TextBlock("[A document]")
	}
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
