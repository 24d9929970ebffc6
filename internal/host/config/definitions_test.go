package config

import (
	"strings"
	"testing"
)

func TestANameGivenTwiceInOnePlaceIsNotDroppedInSilence(t *testing.T) {
	const reviewer, notes = "---\nname: reviewer\ndescription: Reviews.\n---\n", "---\nname: notes\n---\n"
	m := newMachine(t, "home/.claude/agents/a.md", reviewer+"One.", "home/.claude/agents/b.md", reviewer+"Two.",
		"home/.claude/skills/a/SKILL.md", notes+"One.", "home/.claude/skills/b/SKILL.md", notes+"Two.",
		// Neither a copy nor one in a later place is a mistake.
		"home/.iflow/agents/c.md", reviewer+"Three.", "home/.iflow/agents/d.md", reviewer+"Three.")
	problems := m.load().Definitions.Problems
	m.mentions(strings.Join(problems, "\n"), "a.md is skipped", "b.md has the same name, reviewer", "SKILL.md has the same name, notes")
	if len(problems) != 2 {
		t.Errorf("got %q", problems)
	}
}
