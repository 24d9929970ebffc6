package headless

import (
	"encoding/json"
	"math"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/plain"
)

// document gathers the run into the one object of the json format.
type document struct {
	out   *output
	model string

	SessionID string          `json:"session_id,omitempty"`
	Response  string          `json:"response,omitempty"`
	Value     json.RawMessage `json:"structured_output,omitempty"`
	Stats     *documentStats  `json:"stats,omitempty"`
	Error     *Failure        `json:"error,omitempty"`
	Warnings  []string        `json:"warnings,omitempty"`

	Sandbox *task.Report `json:"sandbox,omitempty"`
}

func (d *document) emit(event session.Event) {
	switch e := event.(type) {
	case session.Started:
		d.SessionID, d.model = e.SessionID, e.Model
	case session.Replied:
		d.Response += plain.Text(e.Text)
	case session.Prompted, session.ToolStarted:
		d.Response = "" // what comes before a call is not the answer
	case session.Notice:
		d.Warnings = append(d.Warnings, plain.Text(e.Text))
	}
}

func (d *document) finish(outcome task.Outcome, failure *Failure) {
	d.Error, d.Sandbox, d.Value = failure, outcome.Report, value(outcome)
	if d.SessionID != "" {
		d.Stats = newDocumentStats(d.model, outcome.Stats)
	}
	printJSON(d.out, d, "  ")
}

type documentStats struct {
	Models map[string]modelStats `json:"models"`
	Tools  struct {
		Calls      int                  `json:"totalCalls"`
		Success    int                  `json:"totalSuccess"`
		Fail       int                  `json:"totalFail"`
		DurationMs int64                `json:"totalDurationMs"`
		Decisions  decisions            `json:"totalDecisions"`
		ByName     map[string]toolStats `json:"byName"`
	} `json:"tools"`
	Files struct {
		LinesAdded   int `json:"totalLinesAdded"`
		LinesRemoved int `json:"totalLinesRemoved"`
	} `json:"files"`
	Cost *float64 `json:"cost,omitempty"`
}

// cost returns the US dollars, to the millionth, or nil if they are not known.
func cost(s session.Stats) *float64 {
	if s.Unpriced > 0 || s.Requests == s.FailedRequests && s.Cost == 0 {
		return nil
	}
	return new(math.Round(s.Cost*1e6) / 1e6)
}

type modelStats struct {
	API    apiStats   `json:"api"`
	Tokens tokenStats `json:"tokens"`
	Roles  struct{}   `json:"roles"`
}

type apiStats struct {
	Requests  int   `json:"totalRequests"`
	Errors    int   `json:"totalErrors"`
	LatencyMs int64 `json:"totalLatencyMs"`
}

type tokenStats struct {
	Input      int `json:"input"`
	Prompt     int `json:"prompt"`
	Candidates int `json:"candidates"`
	Total      int `json:"total"`
	Cached     int `json:"cached"`
	Thoughts   int `json:"thoughts"`
	Tool       int `json:"tool"`

	CacheWritten int `json:"cacheWritten,omitempty"`
}

type toolStats struct {
	Count      int       `json:"count"`
	Success    int       `json:"success"`
	Fail       int       `json:"fail"`
	DurationMs int64     `json:"durationMs"`
	Decisions  decisions `json:"decisions"`
}

// decisions has Accept and Modify for a person's answers, which a headless run
// never gets.
type decisions struct {
	Accept     int `json:"accept"`
	Reject     int `json:"reject"`
	Modify     int `json:"modify"`
	AutoAccept int `json:"auto_accept"`
}

func newDocumentStats(model string, s session.Stats) *documentStats {
	u := s.Usage
	d := &documentStats{Cost: cost(s), Models: map[string]modelStats{model: {
		API: apiStats{s.Requests, s.FailedRequests, s.Latency.Milliseconds()},
		Tokens: tokenStats{
			Input: u.Prompt - u.Cached, Prompt: u.Prompt, Cached: u.Cached, CacheWritten: u.CacheWritten,
			Candidates: u.Completion - u.Reasoning, Thoughts: u.Reasoning,
			Total: u.Prompt + u.Completion,
		},
	}}}
	all, tools := newToolStats(s.AllTools()), &d.Tools
	tools.Calls, tools.Success, tools.Fail = all.Count, all.Success, all.Fail
	tools.DurationMs, tools.Decisions = all.DurationMs, all.Decisions
	tools.ByName = map[string]toolStats{}
	for name, t := range s.Tools {
		tools.ByName[plain.Text(name)] = newToolStats(t)
	}
	d.Files.LinesAdded, d.Files.LinesRemoved = s.LinesAdded, s.LinesRemoved
	return d
}

func newToolStats(t session.ToolStats) toolStats {
	return toolStats{t.Calls, t.Calls - t.Failed, t.Failed, t.Duration.Milliseconds(), decisions{Reject: t.Denied, AutoAccept: t.Allowed}}
}
