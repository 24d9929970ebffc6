package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

func patching(t testing.TB, parts ...string) Call {
	t.Helper()
	call, err := Understand(chat.Call{Name: PatchTool, Args: Compact(map[string]string{"input": "*** Begin Patch\n" + strings.Join(parts, "\n") + "\n*** End Patch"})})
	must(t, err)
	return call
}

func updating(path string) string { return "*** Update File: " + path + "\n-a\n+b" }

// touching returns each way in which a patch can reach a path, after a harmless file.
func touching(t testing.TB, path string) (calls []Call) {
	for _, part := range []string{updating(path), "*** Add File: " + path + "\n+b", "*** Delete File: " + path,
		"*** Update File: " + path + "\n*** Move to: src/other", "*** Update File: src/other\n*** Move to: " + path} {
		calls = append(calls, patching(t, updating("src/first"), part))
	}
	return calls
}

func ruleFor(tool, decision string, priority int, args string) string {
	return fmt.Sprintf("[[rule]]\ntoolName = '%s'\ndecision = '%s'\npriority = %d\nargsPattern = '%s'\n", tool, decision, priority, args)
}

func TestWhatHoldsForReplaceHoldsForEachFileOfAPatch(t *testing.T) {
	dir := paths.Real(t.TempDir())
	names := []string{"src/a", "keys/a", "src/../keys/a", filepath.Join(dir, "keys", "a"), ".iflow/policies/p.toml"}
	if os.Symlink("keys", filepath.Join(dir, "link")) == nil {
		names = append(names, "link/a")
	}
	const keys, src = `"file_path":"keys/`, `"file_path":"src/`
	yolo := Policy{Mode: Yolo, Interactive: true}
	for name, c := range map[string]struct {
		policy       Policy
		onSrc, onKey Outcome
	}{
		"default":           {Policy{}, Ask, Ask},
		"auto_edit":         {Policy{Mode: AutoEdit}, Allow, Allow},
		"plan":              {listed(t, Policy{Mode: Plan}, Allowed, PatchTool), Deny, Deny},
		"excluded":          {listed(t, yolo, Exclude, "replace"), Deny, Deny},
		"excluded path":     {listed(t, yolo, Exclude, "Edit(keys/*)"), Allow, Deny},
		"core":              {listed(t, yolo, Core, "replace(src/*)", "write_file"), Allow, Deny},
		"allowed":           {listed(t, Policy{}, Allowed, "replace(src/*)"), Allow, Ask},
		"confirmed":         {listed(t, yolo, Confirm, "replace(keys/*)"), Allow, Ask},
		"denied":            {asking(t, Yolo, ruleFor("replace", "deny", 1, keys)), Allow, Deny},
		"patches allowed":   {asking(t, Yolo, ruleFor("replace", "deny", 1, keys)+ruleFor(PatchTool, "allow", 999, ".")+ruleFor("write_file", "allow", 999, ".")), Allow, Deny},
		"all else denied":   {asking(t, Yolo, ruleFor("*", "deny", 1, ".")+ruleFor("replace", "allow", 2, src)), Allow, Deny},
		"a rule for all":    {asking(t, Yolo, ruleFor("*", "ask_user", 1, keys)), Allow, Ask},
		"a rule that ranks": {asking(t, Default, ruleFor("replace", "allow", 1, ".")+ruleFor("replace", "deny", 2, keys)), Allow, Deny},
	} {
		t.Run(name, func(t *testing.T) {
			p := c.policy
			p.Dir = dir
			expect(t, p, c.onSrc, touching(t, "src/a")...)
			expect(t, p, c.onKey, touching(t, "keys/a")...)
			for _, path := range names {
				expect(t, p, min(c.onSrc, p.Judge(onFile(t, "replace", path)).Outcome), touching(t, path)...)
			}
		})
	}
}

func TestRulesForOtherToolsOnAPatch(t *testing.T) {
	yolo := Policy{Mode: Yolo}
	for name, c := range map[string]struct {
		policy Policy
		// want is for an update, an addition, a deletion, a move away and a move to.
		want [5]Outcome
	}{
		"write_file denied":   {listed(t, yolo, Exclude, "write_file(x)"), [5]Outcome{Allow, Deny, Deny, Deny, Deny}},
		"write_file allowed":  {listed(t, Policy{}, Allowed, "write_file", "replace(src/*)"), [5]Outcome{Ask, Allow, Ask, Ask, Ask}},
		"read_file denied":    {listed(t, yolo, Exclude, "read_file(x)"), [5]Outcome{Allow, Allow, Allow, Deny, Allow}},
		"content denied":      {asking(t, Yolo, ruleFor("*", "deny", 1, `"content":"b`)), [5]Outcome{Allow, Deny, Allow, Allow, Allow}},
		"apply_patch denied":  {listed(t, yolo, Exclude, "apply_patch(x)"), [5]Outcome{}},
		"apply_patch allowed": {asking(t, Default, ruleFor("*", "deny", 1, ".")+ruleFor(PatchTool, "allow", 2, ".")), [5]Outcome{Allow, Allow, Allow, Allow, Allow}},
		"apply_patch is core": {listed(t, yolo, Core, PatchTool), [5]Outcome{Allow, Allow, Allow, Allow, Allow}},
		"another file's text": {asking(t, Default, ruleFor(PatchTool, "allow", 1, "src/first")), [5]Outcome{Ask, Ask, Ask, Ask, Ask}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, call := range touching(t, "x") {
				expect(t, c.policy, c.want[i], call)
			}
		})
	}
}

func TestPatchesOfSettingsAndPlans(t *testing.T) {
	p := Policy{Mode: Yolo, Dir: paths.Real(t.TempDir()), Plans: paths.Real(t.TempDir())}
	const settings = ".iflow/settings.json"
	expect(t, p, Ask, patching(t, updating(settings)))
	expect(t, p, Deny, append(touching(t, settings), patching(t, "*** Delete File: "+settings))...)
	p.Mode = Plan
	plan := updating(filepath.Join(p.Plans, "plan.md"))
	expect(t, p, Allow, patching(t, plan))
	expect(t, p, Deny, patching(t, plan, updating("a")), patching(t, updating("a")))
}

func TestAnAnswerCoversThePatchsFilesOnly(t *testing.T) {
	p := asking(t, Default, ruleFor("replace", "ask_user", 1, "guarded"))
	if p.Approval(patching(t, updating("a"), updating("guarded"))) != nil {
		t.Error("a lasting answer is offered although a rule asks")
	}
	p = p.With(p.Approval(patching(t, updating("a"), updating("b"))).Rules...)
	expect(t, p, Allow, patching(t, updating("b")), onFile(t, "replace", "a"))
	expect(t, p, Ask, patching(t, updating("a"), updating("c")), patching(t, "*** Update File: a\n*** Move to: c"),
		patching(t, "*** Add File: c\n"+`+"file_path":"a"`))
}

func TestPatchesAreOfferedWhereReplaceIs(t *testing.T) {
	const denyAll = "[[rule]]\ntoolName = '*'\ndecision = 'deny'\npriority = 1\n"
	for want, policies := range map[bool][]Policy{
		true: {{}, listed(t, Policy{}, Core, "replace"), listed(t, Policy{}, Core, PatchTool), listed(t, Policy{}, Exclude, "replace(a)", "write_file"),
			asking(t, Default, denyAll+ruleFor("replace", "allow", 2, "a"))},
		false: {listed(t, Policy{}, Core, "glob"), listed(t, Policy{}, Exclude, "edit"), listed(t, Policy{}, Exclude, PatchTool), asking(t, Default, denyAll)},
	} {
		for i, p := range policies {
			if p.Offers(PatchTool) != want {
				t.Errorf("policy %d: want %t", i, want)
			}
		}
	}
}
