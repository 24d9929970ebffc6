package task

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/addons/commands"
	"iflow/internal/host/addons/skills"
	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

// addons is [session.Options.Addons].
func (t *Task) addons(ctx context.Context) []session.Addon {
	return slices.Concat(t.Tools.Addons(ctx), t.skillTool())
}

// skillTool returns activate_skill, if the model has any skill. Of each it is told only the name and the description.
func (t *Task) skillTool() []session.Addon {
	offered := slices.DeleteFunc(slices.Clone(t.Config().Definitions.Skills), func(s skills.Skill) bool { return !s.ForModel })
	if len(offered) == 0 {
		return nil
	}
	var about strings.Builder
	var names []string
	about.WriteString("Load the instructions of a skill. When one of these suits the task, call this first and follow them.")
	for _, s := range offered {
		fmt.Fprintf(&about, "\n- %s: %s", s.Name, s.Description)
		names = append(names, s.Name)
	}
	activate := func(_ context.Context, args json.RawMessage) (chat.Result, error) {
		call, _ := policy.Call{}.WithArgs(string(args)) // they are an object
		name, _ := call.Args["name"].(string)
		i := slices.Index(names, name)
		if i < 0 {
			return chat.Result{}, fmt.Errorf("there is no skill named %.80q; name must be one of: %s", name, strings.Join(names, ", "))
		}
		body, files := offered[i].Instructions(t.placeOf(offered[i]))
		return chat.Result{Text: body + files}, nil
	}
	return []session.Addon{{Run: activate, Subject: "name", Identity: policy.Call{Tool: policy.SkillTool, Effect: chat.Reads, Aliases: []string{"Skill"}},
		Tool: chat.Tool{Name: policy.SkillTool, Description: t.Config().Redact(about.String()),
			Parameters: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`)}}}
}

// placeOf says where the sandbox has a skill. A project's is in the copy, if the task works on one.
func (t *Task) placeOf(s skills.Skill) skills.Place {
	cfg, dir := t.Config(), s.Dir()
	if project := cfg.Project.Dir; paths.Within(dir, project) && project != cfg.Home {
		dir = filepath.Join(cfg.Dir, dir[len(project):])
	}
	return skills.Place{Dir: cfg.Inside(dir), Project: cfg.Inside(cfg.Dir)}
}

func (t *Task) skillCommand(s skills.Skill) commands.Command {
	body, files := s.Instructions(t.placeOf(s))
	return commands.OfSkill(s.Name, s.Description, s.Origin, t.Config().Redact(body), files)
}

// lendAllowed approves what a skill's allowed-tools names, for the prompt in which the user has called it.
// A skill that the model activates approves nothing, or the model could choose its own permissions.
func (t *Task) lendAllowed(c commands.Command) {
	all := t.Config().Definitions.Skills
	i := slices.IndexFunc(all, func(s skills.Skill) bool { return s.Origin == c.Origin })
	// The mounts of a run that may change nothing are settled already.
	if i < 0 || all[i].Allowed == nil || t.Session.Policy().ReadOnlyWorkspace() {
		return
	}
	rules, err := policy.Allowing(all[i].Allowed, c.Origin)
	if err != nil {
		t.notices.Warn(err.Error())
	}
	t.Session.Lend(rules)
}
