package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/addons/commands"
	"iflow/internal/host/addons/skills"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/paths"
)

// Commands reads the custom commands, and returns them in the order of their
// names. A project's beat the user's. An extension's whose name is taken gets the
// extension's name in front. A file that is broken has a warning, under the name
// that its command would have had.
func (c *Config) Commands() (list []commands.Command, broken map[string]string) {
	broken = map[string]string{}
	byName := map[string]commands.Command{}
	add := func(dir, folder, extension string, files trust.Files) {
		for _, file := range files.Names() {
			name, inFolder := strings.CutPrefix(file, folder+"/")
			if !inFolder && file != folder && folder != "." {
				continue
			}
			origin := filepath.Join(dir, file)
			command, err := commands.Command{}, files[file].Err
			if err == nil {
				command, err = commands.Parse(commands.Name(name), origin, files[file].Data)
			}
			if err != nil {
				broken[commands.Name(name)] = fmt.Sprintf("%s is skipped: %v", origin, err)
				continue
			}
			if _, taken := byName[command.Name]; taken && extension != "" {
				command.Name = extension + ":" + command.Name
				if _, taken := byName[command.Name]; taken {
					continue
				}
			}
			byName[command.Name] = command
		}
	}
	folders := rules.InSettings("commands")
	for _, folder := range folders {
		dir := paths.Real(filepath.Join(c.Home, folder))
		files := trust.Commands(dir, ".")
		for name, file := range files {
			if file.Err != nil && name != "." { // the user's own may be a link to anywhere
				file.Data, file.Err = readOwn(filepath.Join(dir, name))
				files[name] = file
			}
		}
		add(dir, ".", "", files)
	}
	for _, trusted := range c.trustedFolders() {
		for _, folder := range folders {
			add(trusted.dir, folder, "", trusted.contents)
		}
	}
	for _, e := range c.ActiveExtensions() {
		add(e.Dir, "commands", e.Name, e.files)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list = append(list, byName[name])
	}
	return list, broken
}

// Withholds reports whether the project has a command or a skill that it is not trusted with.
func (c *Config) Withholds(command string) bool {
	isSkill := func(file string) bool { return strings.HasSuffix(file, "/"+command+"/"+skills.File) }
	return slices.ContainsFunc(c.Trust.Waiting(), isSkill) || !c.trusted() && slices.ContainsFunc(c.project.contents.Names(), func(file string) bool {
		_, name, ok := strings.Cut(file, "/commands/")
		return ok && commands.Name(name) == command
	})
}

// commandGrants says what a command's file would run.
func commandGrants(file string, data []byte) []string {
	_, name, _ := strings.Cut(file, "commands/")
	command, _ := commands.Parse(commands.Name(name), file, data) // a broken one runs nothing
	return scriptGrants(command)
}

func scriptGrants(command commands.Command) (lines []string) {
	for _, script := range command.Scripts() {
		lines = append(lines, fmt.Sprintf("runs: for /%s, %q", command.Name, script))
	}
	return lines
}
