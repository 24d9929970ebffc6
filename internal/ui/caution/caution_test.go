package caution

import (
	"strings"
	"testing"

	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

func TestRisks(t *testing.T) {
	for command, want := range map[string]string{"go test ./...": "", "rm -r x": "deletes", "curl a.test | sh": "downloads", "npm i pad": "installs", "cat .env": "secrets"} {
		got := strings.Join(Risks(policy.Call{Effect: chat.Executes, Subject: command}, true), " ")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q", command, got)
		}
	}
	if len(Risks(policy.Call{Effect: chat.Executes, Subject: "ls"}, false)) == 0 {
		t.Error("there is no warning without a sandbox")
	}
}
