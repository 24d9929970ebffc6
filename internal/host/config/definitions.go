package config

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/addons/agents"
	"iflow/internal/host/addons/commands"
	"iflow/internal/host/addons/skills"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/paths"
)

// Definitions are the skills and sub-agents of a run, in the order of their names.
type Definitions struct {
	Skills []skills.Skill
	Agents []agents.Agent
	// Problems are about files that were refused or are in doubt, and about those that are not accepted.
	Problems []string

	// shared are the folders that the sandbox must be shown.
	shared []string
}

// A definitionSource is a folder that may hold "skills" and "agents".
type definitionSource struct {
	dir   string
	files trust.Files // by their names within dir
	// own is set for the user's own folders, and approves if its skills' allowed-tools count.
	own, approves bool
}

// definitionSources returns them with the weakest first, each with only the files that may be used.
func (c *Config) definitionSources() (sources []definitionSource) {
	ofProject := func(folder string) (found []definitionSource) {
		for _, trusted := range c.trustedFolders() {
			files := trust.Files{}
			for name, file := range trusted.definitions {
				if strings.HasPrefix(filepath.Join(trusted.dir, name), paths.From(trusted.dir, folder)+string(filepath.Separator)) &&
					trust.OfExtension(name) == filepath.IsAbs(folder) && trusted.verdict.Accepts(name) {
					files[name] = file
				}
			}
			found = append(found, definitionSource{dir: trusted.dir, files: files, approves: !filepath.IsAbs(folder)})
		}
		return found
	}
	for _, e := range c.ActiveExtensions() {
		if e.OfProject {
			sources = append(sources, ofProject(e.Dir)...)
		} else {
			sources = append(sources, definitionSource{dir: e.Dir, files: trust.Definitions(e.Dir, ".")})
		}
	}
	var project []definitionSource
	for _, folder := range rules.DefinitionFolders {
		files := trust.Files{}
		trust.FindDefinitions(os.DirFS(c.Home), folder, func(name string, err error) {
			file := trust.File{Err: err}
			if err == nil {
				file.Data, file.Err = readOwn(filepath.Join(c.Home, name))
			}
			files[name] = file
		})
		sources, project = append(sources, definitionSource{dir: c.Home, files: files, own: true, approves: true}), append(project, ofProject(folder)...)
	}
	slices.SortStableFunc(project, func(a, b definitionSource) int { return len(a.dir) - len(b.dir) }) // the root's first
	return append(sources, project...)
}

// definitionLoader gathers definitions by their names in lower case. A later one takes an earlier one's place.
type definitionLoader struct {
	*Config
	skills map[string]skills.Skill
	agents map[string]agents.Agent
	own    map[string]bool // by origin
}

// loadDefinitions sets c.Definitions, and hides the secrets in the folders of the user's skills.
func (c *Config) loadDefinitions() {
	if c.opts.Inspect {
		return
	}
	l := definitionLoader{c, map[string]skills.Skill{}, map[string]agents.Agent{}, map[string]bool{}}
	for _, a := range agents.BuiltIn() {
		l.agents[a.Name] = a
	}
	for _, source := range c.definitionSources() {
		l.addAll(source)
	}
	isOff := func(name string, all bool, disabled []string) bool {
		return !all || slices.ContainsFunc(disabled, func(other string) bool { return strings.EqualFold(name, other) })
	}
	d := &c.Definitions
	for _, name := range slices.Sorted(maps.Keys(l.skills)) {
		if s := l.skills[name]; !isOff(name, c.Addons.Skills, c.Addons.DisabledSkills) && (!l.own[s.Origin] || l.share(s)) {
			d.Skills = append(d.Skills, s)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.agents)) {
		if !isOff(name, c.Addons.Agents, c.Addons.DisabledAgents) {
			d.Agents = append(d.Agents, l.agents[name])
		}
	}
	l.noteWaiting(c.Dir, c.Trust)
	if c.trusted() {
		l.noteWaiting(c.Root.Dir, c.Root.verdict)
	}
}

// addAll warns of a name that one source has twice, since only a later source is meant to override.
func (l definitionLoader) addAll(source definitionSource) {
	type key struct {
		isSkill bool
		called  string
	}
	files := map[key]string{}
	for _, name := range source.files.Names() {
		k := key{trust.IsSkill(name), strings.ToLower(l.add(source, name))}
		if earlier := files[k]; k.called != "" && earlier != "" && !bytes.Equal(source.files[earlier].Data, source.files[name].Data) {
			l.problem("%s is skipped: %s has the same name, %s\nhint: give one of them another name",
				filepath.Join(source.dir, earlier), filepath.Join(source.dir, name), k.called)
		}
		files[k] = name
	}
}

// add returns what the definition is called, if it is taken.
func (l definitionLoader) add(source definitionSource, name string) (called string) {
	origin, file := filepath.Join(source.dir, name), source.files[name]
	var warnings []error
	switch {
	case file.Err != nil:
	case trust.IsSkill(name) && l.Addons.Skills:
		if source.own {
			origin = filepath.Join(paths.Real(filepath.Dir(origin)), skills.File)
		}
		var s skills.Skill
		// One of the user's own that leads into the workspace is as good as the agent's.
		plantable := source.own && l.Dir != l.Home && paths.WithinAny(paths.Real(origin), l.Workspace())
		if s, warnings, file.Err = skills.Parse(origin, file.Data); !source.approves || plantable || !l.trusted() || l.Security.DisableAlwaysAllow {
			s.Allowed = nil
		}
		if file.Err == nil {
			l.skills[strings.ToLower(s.Name)], l.own[origin] = s, !paths.WithinAny(origin, append(l.Workspace(), l.Root.Dir)) || l.Dir == l.Home
			called = s.Name
		}
	case !trust.IsSkill(name) && l.Addons.Agents:
		var a agents.Agent
		if a, warnings, file.Err = agents.Parse(origin, file.Data, slices.Collect(maps.Keys(l.Addons.MCPServers))); file.Err != nil {
			delete(l.agents, strings.ToLower(a.Name)) // whoever calls it must not get another with more tools
		} else {
			l.agents[strings.ToLower(a.Name)], called = a, a.Name
		}
	}
	if file.Err != nil {
		l.problem("%s is skipped: %v", origin, file.Err)
	}
	for _, warning := range warnings {
		l.problem("%s: %v", origin, warning)
	}
	return called
}

func (l definitionLoader) problem(format string, args ...any) {
	l.Definitions.Problems = append(l.Definitions.Problems, fmt.Sprintf(format, args...))
}

// share shows the sandbox the files of a skill outside the project, less its secrets, and reports whether it could.
func (l definitionLoader) share(s skills.Skill) bool {
	contents, err := s.Contents()
	if err != nil {
		l.problem("%s is skipped, since its folder cannot be searched for secrets: %v", s.Origin, err)
		return false
	}
	for _, name := range contents.Secrets {
		l.KeyFiles = append(l.KeyFiles, filepath.Join(s.Dir(), name))
	}
	if contents.Files != nil {
		l.Definitions.shared = append(l.Definitions.shared, s.Dir())
	}
	return true
}

func (l definitionLoader) noteWaiting(dir string, verdict trust.Verdict) {
	waiting := verdict.Waiting()
	if len(waiting) == 0 || verdict.Level == trust.Distrusted || !l.Addons.Skills && !l.Addons.Agents {
		return
	}
	which := waiting[0]
	if len(waiting) > 1 {
		which += fmt.Sprintf(" and %d more", len(waiting)-1)
	}
	l.problem("%s has skills or sub-agents that are not used until you accept them: %s\nhint: read them, then run iflow trust add there, or use /permissions", dir, which)
}

// skillGrants says what one of a project's definitions would allow and run, if it is a skill's.
func skillGrants(name string, data []byte) (lines []string) {
	if !trust.IsSkill(name) {
		return nil
	}
	s, _, _ := skills.Parse(name, data) // a broken one does nothing
	if s.Allowed != nil && !trust.OfExtension(name) {
		lines = append(lines, fmt.Sprintf("allows: for /%s, %s", s.Name, strings.Join(s.Allowed, ", ")))
	}
	return append(lines, scriptGrants(commands.OfSkill(s.Name, "", name, s.Body, ""))...)
}
