package screen

import (
	"encoding/json"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/policy"
	"iflow/internal/ui/terminal/render"
)

// todo is an item of the model's to-do list.
type todo struct{ Description, Status string }

// todos returns the list that a call has written, if it has.
func (c *toolCall) todos() []todo {
	if c.Name != "write_todos" || c.result.Failure != "" {
		return nil
	}
	var args struct{ Todos []todo }
	if call, err := policy.Understand(c.Call); err == nil {
		_ = json.Unmarshal([]byte(call.JSON()), &args) // it has been understood
	}
	return args.Todos
}

func inProgress(todos []todo) string {
	for _, item := range todos {
		if item.Status == "in_progress" {
			return item.Description
		}
	}
	return ""
}

func todoList(t *render.Theme, todos []todo, width int) (lines []string) {
	for _, item := range todos {
		mark, style := t.Mark(t.Muted, "□", "pending"), lipgloss.Style{}
		switch item.Status {
		case "in_progress":
			mark, style = t.Mark(t.Accent, "▸", "in progress"), t.Accent
		case "completed":
			mark, style = t.Mark(t.Good, "■", item.Status), t.Muted
		case "cancelled", "blocked":
			mark, style = t.Mark(t.Warn, "⊘", item.Status), t.Muted
		}
		lines = append(lines, render.Marked("  "+mark, style, item.Description, width)...)
	}
	return lines
}
