package session

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	auditVersion = 1
	// maxAuditBytes is the size at which the log is moved aside, over the one before.
	maxAuditBytes = 16 << 20
	maxAuditArgs  = 8 << 10
)

// auditRecord is one line of the audit log.
type auditRecord struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Call    string    `json:"call"`
	Tool    string    `json:"tool"`
	Args    string    `json:"args"`
	Files   []string  `json:"files,omitempty"` // of an edit, since Args may be cut
	Edited  bool      `json:"edited,omitempty"`
	Mode    string    `json:"mode"`
	Verdict string    `json:"verdict"`
	By      judge     `json:"by"`
	Rule    string    `json:"rule,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

// audit logs a verdict before it takes effect.
func (h *host) audit(hr *hearing) {
	if h.opts.AuditFile == "" {
		return
	}
	record := auditRecord{
		Version: auditVersion, Time: time.Now().UTC(), Session: h.id, Call: hr.raw.ID, Tool: hr.Tool,
		Args: clip(h.opts.Redact(hr.JSON()), maxAuditArgs), Edited: hr.edited || hr.rewritten, Mode: h.Policy().Mode.String(),
		Verdict: hr.Outcome.String(), By: hr.by, Reason: h.opts.Redact(hr.Reason),
	}
	for _, name := range hr.Files() {
		record.Files = append(record.Files, clip(h.opts.Redact(name), maxSubjectBytes))
	}
	if hr.Rule != nil {
		record.Rule = hr.Rule.Origin
	}
	if err := appendRecord(h.opts.AuditFile, record); err != nil {
		h.tellOnce("the audit log is not being written: " + err.Error())
	}
}

// appendRecord adds a line in one write, so that several runs can share the log.
func appendRecord(path string, record auditRecord) error {
	if info, err := os.Stat(path); err != nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	} else if info.Size() > maxAuditBytes {
		_ = os.Rename(path, path+".1") // another run may have just done so
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(record), file.Close())
}
