package trust

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestASkillTooDeepToBeFoundIsNamed(t *testing.T) {
	var found, named []string
	FindDefinitions(fstest.MapFS{"x/skills/a/b/c/d/SKILL.md": {}, "x/skills/a/b/c/e/f/SKILL.md": {}, "x/skills/a/b/c/e/g/SKILL.md": {}}, "x", func(name string, err error) {
		if err != nil {
			named = append(named, name)
		} else {
			found = append(found, name)
		}
	})
	if !slices.Equal(found, []string{"x/skills/a/b/c/d/SKILL.md"}) || !slices.Equal(named, []string{"x/skills/a/b/c/e/f"}) {
		t.Errorf("%q are found, and %q named", found, named)
	}
}
