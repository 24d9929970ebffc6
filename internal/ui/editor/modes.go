package editor

// The protocol has two ways to show a mode, and editors use either: modes, and a configuration option.

import (
	"context"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/policy"
	"iflow/internal/host/task"
)

const modeOption = "mode"

// modes has the IDs that Gemini CLI gives them.
var modes = []struct{ id, name, about string }{
	policy.Default:  {"default", "Ask", "Ask before edits and commands"},
	policy.AutoEdit: {"autoEdit", "Auto-edit", "Allow edits, and ask before commands"},
	policy.Plan:     {"plan", "Plan", "Only read, until you approve a plan"},
	policy.Yolo:     {"yolo", "YOLO", "Allow every call that no rule forbids"},
}

// policy returns the task's, or the one that a task would now get. The caller holds th.choosing.
func (th *thread) policy() policy.Policy {
	if t := th.task.Load(); t != nil {
		return t.Session.Policy()
	}
	rules, _, _ := th.config().Policy() // the task says what is wrong with it
	if th.chosen != nil {
		rules, _ = rules.InMode(*th.chosen) // it stays as it is if that is forbidden
	}
	return rules
}

func (th *thread) modes() *acp.SessionModeState {
	th.choosing.Lock()
	defer th.choosing.Unlock()
	rules := th.policy()
	state := &acp.SessionModeState{CurrentModeId: acp.SessionModeId(modes[rules.Mode].id)}
	for i, mode := range modes {
		if _, err := rules.InMode(policy.Mode(i)); err == nil || policy.Mode(i) == rules.Mode {
			state.AvailableModes = append(state.AvailableModes, acp.SessionMode{Id: acp.SessionModeId(mode.id), Name: mode.name, Description: &mode.about})
		}
	}
	return state
}

func (th *thread) configOptions() []acp.SessionConfigOption {
	state := th.modes()
	var values acp.SessionConfigSelectOptionsUngrouped
	for _, mode := range state.AvailableModes {
		values = append(values, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(mode.Id), Name: mode.Name, Description: mode.Description})
	}
	return []acp.SessionConfigOption{{Select: &acp.SessionConfigOptionSelect{Id: modeOption, Name: "Mode", Category: new(acp.SessionConfigOptionCategoryMode),
		CurrentValue: acp.SessionConfigValueId(state.CurrentModeId), Options: acp.SessionConfigSelectOptions{Ungrouped: &values}}}}
}

func (th *thread) tellMode() {
	th.send(acp.SessionUpdate{CurrentModeUpdate: &acp.SessionCurrentModeUpdate{CurrentModeId: th.modes().CurrentModeId}})
	th.send(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: th.configOptions()}})
}

func (th *thread) setMode(mode policy.Mode) (err error) {
	th.choosing.Lock()
	if t := th.task.Load(); t != nil {
		err = t.Session.SetMode(mode)
	} else if _, err = th.policy().InMode(mode); err == nil {
		th.chosen = &mode
	}
	th.choosing.Unlock()
	if err != nil {
		return badInput("mode %s: %v", modes[mode].id, err).Try("choose another")
	}
	th.tellMode()
	return nil
}

// adopt makes a task the thread's, in the mode that the person has chosen meanwhile.
func (th *thread) adopt(t *task.Task) {
	var err error
	th.choosing.Lock()
	if th.chosen != nil {
		err = t.Session.SetMode(*th.chosen)
	}
	th.chosen = nil
	th.task.Store(t)
	th.choosing.Unlock()
	if err != nil {
		th.warn(err.Error())
	}
	if th.feed.isInTurn() { // or else the response has it
		th.tellMode()
	}
}

func (s *server) setMode(session acp.SessionId, id string) (*thread, error) {
	th, err := s.find(session)
	if err != nil {
		return nil, err
	}
	var mode policy.Mode
	if mode.UnmarshalText([]byte(id)) != nil {
		return nil, badInput("mode %.80q: there is no such mode", id).Try("use default, autoEdit, plan or yolo")
	}
	return th, th.setMode(mode)
}

func (s *server) SetSessionMode(_ context.Context, request acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	_, err := s.setMode(request.SessionId, string(request.ModeId))
	return acp.SetSessionModeResponse{}, rpcError(err)
}

func (s *server) SetSessionConfigOption(_ context.Context, request acp.SetSessionConfigOptionRequest) (response acp.SetSessionConfigOptionResponse, _ error) {
	option := request.ValueId
	if option == nil || option.ConfigId != modeOption {
		return response, rpcError(badInput("the only option is %q, whose value is the ID of a mode", modeOption).Try("change the model with /model, and the rest in iflow's settings"))
	}
	th, err := s.setMode(option.SessionId, string(option.Value))
	if err != nil {
		return response, rpcError(err)
	}
	return acp.SetSessionConfigOptionResponse{ConfigOptions: th.configOptions()}, nil
}
