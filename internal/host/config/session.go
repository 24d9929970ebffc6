package config

import (
	"cmp"
	"maps"
	"path/filepath"

	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

// usualBudget is the tokenBudget of a summarizeToolOutput entry that gives none.
const usualBudget = 2000

// Session returns the options that follow from the settings. The caller adds the
// model and the interface.
func (c *Config) Session(p policy.Policy) session.Options {
	opts := session.Options{
		Policy:         p,
		OtherDirs:      c.Sandbox.IncludeDirs,
		MaxTurns:       c.Model.MaxTurns,
		ContextTokens:  max(c.Model.ContextTokens, 0),
		CompressAt:     c.Model.CompressAt,
		Summarize:      map[string]int{},
		Conseca:        c.Security.Conseca,
		AskEachTime:    c.Security.DisableAlwaysAllow,
		AuditFile:      filepath.Join(c.State.Project(c.Dir), "audit.jsonl"),
		Redact:         c.Redact,
		SettingsEdited: c.acceptEdit,
	}
	if c.Model.MaxCost != nil {
		opts.MaxCost = *c.Model.MaxCost
	}
	if c.Security.PermanentApproval {
		opts.ApprovalsFile = filepath.Join(string(c.State), "policies", "auto-saved.toml")
	}
	for tool, summary := range c.Model.Summarize {
		opts.Summarize[tool] = cmp.Or(summary.TokenBudget, usualBudget)
	}
	return opts
}

// Tuning returns the settings that the tools obey.
func (c *Config) Tuning() chat.Tuning {
	return chat.Tuning{ShellTimeout: c.Tools.ShellTimeout, NoGitIgnore: !c.Tools.RespectGitIgnore, NoAgentIgnore: !c.Tools.RespectAgentIgnore}
}

// acceptEdit extends a trusted folder's trust to an approved edit, and to nothing
// else that may have changed since the start.
func (c *Config) acceptEdit(edit session.SettingsEdit) error {
	if !c.Trust.Bound() || string(c.project.contents[edit.Name].Data) != string(edit.Before) {
		return nil
	}
	contents := trust.Files{}
	maps.Copy(contents, c.project.contents)
	contents[edit.Name] = trust.File{Data: edit.After}
	c.project = readProject(c.Dir, contents, c.project.mentioned)
	return c.TrustStore().Bind(c.Dir, c.project.snapshot())
}
