package session

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	approvalLogVersion = 1
	// maxApprovalLogBytes is the size at which the log is moved aside, over the one before.
	maxApprovalLogBytes = 16 << 20
	maxLoggedArgs       = 8 << 10
)

// approvalRecord is one line of the log of approvals.
type approvalRecord struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Call    string    `json:"call"`
	Agent   string    `json:"agent,omitempty"`
	Tool    string    `json:"tool"`
	Args    string    `json:"args"`
	Files   []string  `json:"files,omitempty"` // of an edit, since Args may be cut
	Edited  bool      `json:"edited,omitempty"`
	Mode    string    `json:"mode"`
	Verdict string    `json:"verdict"`
	By      decider   `json:"by"`
	Rule    string    `json:"rule,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// logVerdict logs a verdict before it takes effect.
func (h *host) logVerdict(j *judgement) {
	if h.opts.ApprovalLog == "" {
		return
	}
	record := approvalRecord{
		Version: approvalLogVersion, Time: time.Now().UTC(), Session: h.ID(), Call: j.raw.ID, Agent: j.Agent, Tool: j.Tool,
		Args: clip(h.opts.Redact(j.JSON()), maxLoggedArgs), Edited: j.edited || j.rewritten, Mode: h.Policy().Mode.String(),
		Verdict: j.Outcome.String(), By: j.by, Reason: h.opts.Redact(j.Reason),
	}
	for _, name := range j.Files() {
		record.Files = append(record.Files, clip(h.opts.Redact(name), maxSubjectBytes))
	}
	if j.Rule != nil {
		record.Rule = j.Rule.Origin
	}
	if err := appendRecord(h.opts.ApprovalLog, record); err != nil {
		h.notices.Warn("the log of approvals is not being written: " + err.Error())
	}
}

// appendRecord adds a line in one write, so that several runs can share the log.
func appendRecord(path string, record approvalRecord) error {
	if info, err := os.Stat(path); err != nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	} else if info.Size() > maxApprovalLogBytes {
		_ = os.Rename(path, path+".1") // another run may have just done so
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(record), file.Close())
}
