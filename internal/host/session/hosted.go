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
func (h *host) prepare(j *judgement) (*tools.Job, error) {
	p := h.Policy()
	setting := chat.Setting{Dir: p.Dir, OtherDirs: h.opts.OtherDirs}
	if p.Place(j.Call) == policy.PlanFile {
		if err := os.MkdirAll(p.Plans, 0o700); err != nil {
			return nil, err
		}
		setting = chat.Setting{Dir: p.Plans}
	}
	job, _ := tools.New(setting, nil).Prepare(j.raw) // it has been understood
	return job, nil
}

func (h *host) preview(j *judgement) error {
	job, err := h.prepare(j)
	if err == nil {
		j.preview, err = job.Preview()
	}
	return err
}

// addPreview adds the diff or the plan to a question. It fails if there is
// nothing to ask about.
func (h *host) addPreview(j *judgement, q *Question) error {
	switch {
	case j.leavesPlan():
		plan, path, err := h.readPlan(j)
		q.Plan, q.PlanFile = plan, path
		return err
	case j.Effect != chat.Edits:
	case h.preview(j) == nil:
		q.Diff = j.preview.Diff()
	case h.Policy().Place(j.Call) == policy.SettingsFile:
		// The cause would quote the file, which may be hidden from the sandbox.
		return fmt.Errorf("the edit does not apply to %s as it is", j.Subject)
	}
	return nil
}

func (h *host) readPlan(j *judgement) (plan, path string, err error) {
	dir, name := h.Policy().Plans, filepath.Base(j.Subject)
	data, err := untrusted.ReadFile(dir, name, maxPlanBytes)
	if err != nil {
		return "", "", fmt.Errorf("the plan cannot be read (%w); write it to a .md file in %s first", err, dir)
	}
	return string(data), filepath.Join(dir, name), nil
}

// runOnHost runs an allowed call that is the host's to run, since the sandbox can
// neither change the mode, see the plans nor write the settings. It returns nil
// for any other.
func (h *host) runOnHost(ctx context.Context, j *judgement) *chat.Result {
	var result chat.Result
	var err error
	switch place := h.Policy().Place(j.Call); {
	case j.Server != "":
		return nil
	case j.Tool == policy.EnterPlanTool:
		err = h.switchMode(policy.Plan)
		result.Text = h.Policy().Instructions()
	case j.Tool == policy.ExitPlanTool:
		result.Text, err = h.leavePlanMode(j)
	case j.Tool == policy.MemoryTool && h.opts.Remember != nil:
		result.Text, err = "It is saved for later sessions.", h.opts.Remember(j.Subject)
	case j.Tool == policy.AskTool:
		result.Text, err = h.interview(ctx, j)
	case place == policy.PlanFile:
		var job *tools.Job
		if job, err = h.prepare(j); err == nil {
			result = job.Run(ctx)
		}
	case place == policy.SettingsFile && j.Effect == chat.Edits:
		result, err = h.editSettings(j)
	default:
		return nil
	}
	if err != nil {
		result = chat.Result{Failure: chat.Failed, Text: "Error: " + err.Error()}
	}
	result.CallID = j.raw.ID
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
func (h *host) leavePlanMode(j *judgement) (string, error) {
	plan, _, err := h.readPlan(j)
	if err == nil && h.Policy().Mode == policy.Plan {
		err = h.switchMode(policy.Default)
	}
	return "The user approved the plan. Carry it out as it now stands:\n\n" + plan, err
}

func (h *host) editSettings(j *judgement) (chat.Result, error) {
	if j.edited {
		if err := h.addPreview(j, &Question{}); err != nil {
			return chat.Result{}, err
		}
	}
	// A symlink may have been moved since the verdict.
	if j.by != byUser || j.preview == nil {
		return chat.Result{}, fmt.Errorf("%s leads to iflow's settings, and nobody approved changing those", j.Subject)
	}
	result := j.preview.Apply()
	if result.Failure != "" {
		return result, nil
	}
	result.Text += " The new settings apply from iflow's next start."
	if err := h.opts.Workplace.SettingsEdited(SettingsEdit{j.preview.Name, j.preview.Before, j.preview.After}); err != nil {
		h.opts.Emit(Notice{"the settings were changed, but " + err.Error()})
	}
	return result, nil
}
