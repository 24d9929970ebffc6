package session

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"iflow/agent/tools"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/untrusted"
)

// maxPlanBytes bounds a plan.
const maxPlanBytes = 256 << 10

// SettingsEdit is a change to the project's settings that a person approved and
// the host has made.
type SettingsEdit struct {
	// Name is ".iflow/settings.json" or ".gemini/settings.json".
	Name          string
	Before, After []byte
}

// prepare readies a call of a file tool to run on the host, confined to the
// folder of plans or else to the workspace.
func (h *host) prepare(hr *hearing) (*tools.Job, error) {
	p := h.Policy()
	setting := chat.Setting{Dir: p.Dir, OtherDirs: h.opts.OtherDirs}
	if p.Place(hr.Call) == policy.PlanFile {
		if err := os.MkdirAll(p.Plans, 0o700); err != nil {
			return nil, err
		}
		setting = chat.Setting{Dir: p.Plans}
	}
	job, _ := tools.New(setting, nil).Prepare(hr.raw) // it has been understood
	return job, nil
}

func (h *host) preview(hr *hearing) error {
	job, err := h.prepare(hr)
	if err == nil {
		hr.preview, err = job.Preview()
	}
	return err
}

// illustrate adds the diff or the plan to a question. It fails if there is
// nothing to ask about.
func (h *host) illustrate(hr *hearing, q *Question) error {
	switch {
	case hr.leavesPlan():
		plan, path, err := h.readPlan(hr)
		q.Plan, q.PlanFile = plan, path
		return err
	case hr.Effect != chat.Edits:
	case h.preview(hr) == nil:
		q.Diff = hr.preview.Diff()
	case h.Policy().Place(hr.Call) == policy.SettingsFile:
		// The cause would quote the file, which may be hidden from the sandbox.
		return fmt.Errorf("the edit does not apply to %s as it is", hr.Subject)
	}
	return nil
}

func (h *host) readPlan(hr *hearing) (plan, path string, err error) {
	dir, name := h.Policy().Plans, filepath.Base(hr.Subject)
	data, err := untrusted.ReadFile(dir, name, maxPlanBytes)
	if err != nil {
		return "", "", fmt.Errorf("the plan cannot be read (%w); write it to a .md file in %s first", err, dir)
	}
	return string(data), filepath.Join(dir, name), nil
}

// carryOut runs an allowed call that is the host's to run, since the sandbox can
// neither change the mode, see the plans nor write the settings. It returns nil
// for any other.
func (h *host) carryOut(ctx context.Context, hr *hearing) *chat.Result {
	var result chat.Result
	var err error
	switch place := h.Policy().Place(hr.Call); {
	case hr.Server != "":
		return nil
	case hr.Tool == policy.EnterPlanTool:
		err = h.switchMode(policy.Plan)
		result.Text = h.Policy().Instructions()
	case hr.Tool == policy.ExitPlanTool:
		result.Text, err = h.leavePlanMode(hr)
	case hr.Tool == policy.MemoryTool && h.opts.Remember != nil:
		result.Text, err = "It is saved for later sessions.", h.opts.Remember(hr.Subject)
	case hr.Tool == policy.AskTool:
		result.Text, err = h.interview(ctx, hr)
	case place == policy.PlanFile:
		var job *tools.Job
		if job, err = h.prepare(hr); err == nil {
			result = job.Run(ctx)
		}
	case place == policy.SettingsFile && hr.Effect == chat.Edits:
		result, err = h.editSettings(hr)
	default:
		return nil
	}
	if err != nil {
		result = chat.Result{Failure: chat.Failed, Text: "Error: " + err.Error()}
	}
	result.CallID = hr.raw.ID
	return &result
}

func (h *host) switchMode(mode policy.Mode) error {
	err := h.SetMode(mode)
	if err == nil {
		h.opts.Emit(ModeChanged{mode})
	}
	return err
}

// leavePlanMode keeps a mode that the person chose while answering.
func (h *host) leavePlanMode(hr *hearing) (string, error) {
	plan, _, err := h.readPlan(hr)
	if err == nil && h.Policy().Mode == policy.Plan {
		err = h.switchMode(policy.Default)
	}
	return "The user approved the plan. Carry it out as it now stands:\n\n" + plan, err
}

func (h *host) editSettings(hr *hearing) (chat.Result, error) {
	if hr.edited {
		if err := h.illustrate(hr, &Question{}); err != nil {
			return chat.Result{}, err
		}
	}
	// A symlink may have been moved since the verdict.
	if hr.by != byUser || hr.preview == nil {
		return chat.Result{}, fmt.Errorf("%s leads to iflow's settings, and nobody approved changing those", hr.Subject)
	}
	result := hr.preview.Apply()
	if result.Failure != "" {
		return result, nil
	}
	result.Text += " The new settings apply from iflow's next start."
	if h.opts.SettingsEdited != nil {
		if err := h.opts.SettingsEdited(SettingsEdit{hr.preview.Name, hr.preview.Before, hr.preview.After}); err != nil {
			h.opts.Emit(Notice{"the settings were changed, but " + err.Error()})
		}
	}
	return result, nil
}
