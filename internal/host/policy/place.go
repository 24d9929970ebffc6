package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"iflow/agent/tools"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/patch"
	"iflow/internal/shared/paths"
)

// Place is a kind of file that the sandbox cannot write, or cannot see.
type Place int

// The places. The host itself carries out a call on a plan or on settings.
const (
	Elsewhere    Place = iota
	PlanFile           // a Markdown file in [Policy.Plans]
	SettingsFile       // the project's settings.json
	configFolder       // anything else in its .iflow or .gemini
)

// Place says which kind of file a call is about. A patch is about one only if
// it writes that file and nothing else.
func (p Policy) Place(c Call) Place {
	if files := c.PatchedFiles(); len(files) == 1 && files[0].Op != patch.Delete {
		c = files[0].Replace
	}
	name, written := c.path()
	if name != "file_path" || p.Dir == "" {
		return Elsewhere
	}
	named := paths.From(p.Dir, written)
	if filepath.Dir(named) == p.Plans && filepath.Ext(named) == ".md" {
		return PlanFile
	}
	for _, path := range []string{tools.Target(named), named} {
		rel := filepath.ToSlash(p.relative(path))
		folder, rest, _ := strings.Cut(rel, "/")
		switch _, obeyed := rules.SettingsFolder(folder); {
		case !obeyed:
		case rest == "settings.json" && slices.Contains(rules.SettingsFolders, folder) && path == tools.Target(path):
			return SettingsFile
		default:
			return configFolder
		}
	}
	return Elsewhere
}
