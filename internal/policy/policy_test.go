package policy

import (
	"strings"
	"testing"

	"iflow/internal/chat"
)

func TestJudge(t *testing.T) {
	tests := []struct {
		policy        Policy
		edit, command Outcome
		readOnly      bool
		rule          string
	}{
		{Policy{Default, true}, Ask, Allow, true, "read-only"},
		{Policy{Default, false}, Ask, Ask, true, "Only the reading tools"},
		{Policy{AutoEdit, true}, Allow, Ask, false, "commands will be denied"},
		{Policy{AutoEdit, false}, Allow, Ask, false, "commands will be denied"},
		{Policy{Plan, true}, Deny, Deny, true, "plan mode"},
		{Policy{Plan, false}, Deny, Deny, true, "plan mode"},
		{Policy{Yolo, true}, Allow, Allow, false, "commands are approved"},
		{Policy{Yolo, false}, Allow, Allow, false, "commands are approved"},
	}
	for _, tt := range tests {
		p := tt.policy
		for effect, want := range map[chat.Effect]Outcome{chat.Reads: Allow, chat.Edits: tt.edit, chat.Executes: tt.command} {
			got := p.Judge(chat.Action{Effect: effect})
			if got.Outcome != want || want != Allow && !strings.Contains(got.Reason, "--yolo") {
				t.Errorf("%+v, %s: got %+v, want outcome %d", p, effect, got, want)
			}
		}
		if got := p.Judge(chat.Action{Effect: "magic"}); got.Outcome != Deny {
			t.Errorf("%+v, an unknown effect: got %+v", p, got)
		}
		if p.ReadOnlyWorkspace() != tt.readOnly || !strings.Contains(p.Rules()[0], tt.rule) {
			t.Errorf("%+v: read-only %t, rules %q", p, p.ReadOnlyWorkspace(), p.Rules())
		}
	}
}

func TestParseMode(t *testing.T) {
	for name, want := range map[string]Mode{"default": Default, "auto_edit": AutoEdit, "plan": Plan, "yolo": Yolo} {
		if got, err := ParseMode(name); got != want || err != nil || got.String() != name {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if _, err := ParseMode("all"); err == nil || !strings.Contains(err.Error(), "auto_edit") {
		t.Errorf("got %v", err)
	}
}
