package rules

import (
	"path"
	"slices"
	"strings"
)

// Every name here is a slash-separated path relative to a workspace folder. What
// protects is judged without regard to case, as some file systems would.

// Names is a set of names in lower case. One may hold a "*", for any text.
type Names struct {
	exact map[string]bool
	globs [][2]string
}

func names(list string) *Names {
	n := &Names{exact: map[string]bool{}}
	for name := range strings.FieldsSeq(list) {
		n.Add(name)
	}
	return n
}

// Add puts a name in the set. It must not run beside a question.
func (n *Names) Add(name string) {
	if prefix, suffix, isGlob := strings.Cut(name, "*"); isGlob {
		n.globs = append(n.globs, [2]string{prefix, suffix})
	} else {
		n.exact[name] = true
	}
}

// Has reports whether the set holds a name in lower case.
func (n *Names) Has(name string) bool {
	return n.exact[name] || slices.ContainsFunc(n.globs, func(g [2]string) bool {
		return strings.HasSuffix(name, g[1]) && strings.HasPrefix(name, g[0])
	})
}

// depth returns how many folders of a path lead down to the first that is in the set, or 0.
func (n *Names) depth(lower string) int {
	for depth := 1; ; depth++ {
		folder, rest, ok := strings.Cut(lower, "/")
		if !ok {
			return 0
		} else if n.Has(folder) {
			return depth
		}
		lower = rest
	}
}

// Secret judges a file by its name. It returns the part of the name that makes
// it a secret, which is all of it or a folder.
func Secret(name string) (part string, ok bool) {
	base := strings.ToLower(path.Base(name))
	if sourceCode.Has(path.Ext(base)) && !SecretFiles.exact[base] {
		return "", false
	}
	lower := strings.ToLower(name)
	if dependencies.depth(lower) > 0 {
		return "", false
	}
	if depth := SecretFolders.depth(lower); depth > 0 {
		return path.Join(strings.Split(name, "/")[:depth]...), !Example(base)
	}
	return name, secretFile(base) && !Example(base)
}

// secretFile also knows the copies that editors keep: key.pem~, #.env#, .id_rsa.swp.
func secretFile(base string) bool {
	original := strings.Trim(base, "#~")
	if ending := path.Ext(original); backups.Has(ending) {
		original = strings.TrimSuffix(original, ending)
		return SecretFiles.Has(original) || SecretFiles.Has(strings.TrimPrefix(original, "."))
	}
	return SecretFiles.Has(original)
}

// Example reports whether a file's last name marks it as a pattern to copy.
func Example(base string) bool {
	if strings.HasPrefix(base, ".env") {
		base = strings.NewReplacer("-", ".", "_", ".").Replace(base)
	}
	words := strings.Split(base, ".")
	if last := words[len(words)-1]; len(words) > 1 && last != "env" && last != "tfvars" {
		words = words[1:] // example.com.key is a real key
	}
	return slices.ContainsFunc(words, exampleWords.Has)
}

// SettingsFolder returns the outermost of the [SettingsFolders] that a name is or lies in.
func SettingsFolder(name string) (dir string, found bool) {
	for strings.HasPrefix(name, ".") || strings.Contains(name, "/.") {
		above, base := path.Split(name)
		if slices.ContainsFunc(SettingsFolders, func(folder string) bool { return strings.EqualFold(base, folder) }) {
			dir, found = name, true
		}
		name = strings.TrimSuffix(above, "/")
	}
	return dir, found
}

// ObeyedByAgent returns the outermost of the [AgentSettings] and [AgentCaches] that a name is or
// lies in. Packages often ship some by mistake, and those do not count.
func ObeyedByAgent(name string) (part string, found bool) {
	for rest := name; rest != ""; {
		var base string
		if base, rest, _ = strings.Cut(rest, "/"); !strings.Contains(base, ".") {
			continue
		}
		settings := slices.ContainsFunc(AgentSettings, func(known string) bool { return len(base) == len(known) && strings.EqualFold(base, known) })
		if !settings && (base[0] != '.' || !AgentCaches.Has(strings.ToLower(base))) || strings.HasPrefix(rest+"/", AgentWorktrees+"/") {
			continue
		}
		part = strings.TrimSuffix(name[:len(name)-len(rest)], "/")
		return part, dependencies.depth(strings.ToLower(part)) == 0
	}
	return "", false
}

// Obeyed reports whether a name is or lies in the settings of iflow or of another agent.
func Obeyed(name string) bool {
	_, ours := SettingsFolder(name)
	_, theirs := ObeyedByAgent(name)
	return ours || theirs
}

// InSettings returns a name as it stands in each of the [SettingsFolders], the weakest first.
func InSettings(name string) (names []string) {
	for _, folder := range SettingsFolders {
		names = append(names, folder+"/"+name)
	}
	return names
}

// ObeyedAtHome judges a name in the sandbox's home folder. Above is set for one on the way to settings.
func ObeyedAtHome(name string, isDir bool) (obeyed, above bool) {
	obeyed = !isDir && strings.HasPrefix(name, ".") && !strings.Contains(name, "/")
	for _, pattern := range settingsInHome {
		matches, _ := path.Match(pattern, name) // the patterns are valid
		for obeyed = obeyed || matches; pattern != "." && !above; {
			pattern = path.Dir(pattern)
			above, _ = path.Match(pattern, name)
		}
	}
	return obeyed, above
}

// IsEnvFile reports whether a name is that of an [EnvFile], in any folder.
func IsEnvFile(name string) bool { return strings.EqualFold(path.Base(name), EnvFile) }

// RunByHost reports whether a file tends to be run on the host.
func RunByHost(name string) bool {
	lower := strings.ToLower(name)
	run := Obeyed(name)
	for dir := path.Dir(lower); !run && len(dir) > 1; dir = path.Dir(dir) {
		base := path.Base(dir)
		run = HostRunFolders.Has(base) || HostRunFolders.Has(path.Base(path.Dir(dir))+"/"+base)
	}
	return (run || HostRunFiles.Has(path.Base(lower))) && dependencies.depth(lower) == 0
}

// Rebuildable reports whether a folder holds dependencies, build output or a cache.
// Ask it only of a folder that git ignores, and before a sandbox has run, since
// one could make the markers. Exists tells whether there is a file of some name.
func Rebuildable(dir string, exists func(name string) bool) bool {
	marked := func(marker string) bool { return exists(path.Join(dir, marker)) }
	markers, known := RebuildableFolders[path.Base(dir)]
	return known && markers == nil || slices.ContainsFunc(markers, marked) || slices.ContainsFunc(RebuildableFolders["*"], marked)
}
