package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/host/addons/commands"
	"iflow/internal/host/addons/extension"
	"iflow/internal/host/project/trust"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// Extension is one that the user or a trusted project has. Its text is not safe to show as it is.
type Extension struct {
	extension.Entry
	parts
	// Off says why it is not used in this run, if it is not.
	Off string
	// OfProject marks one that comes with the project.
	OfProject bool
}

// ExtensionStore returns the user's extensions on disk.
func (c *Config) ExtensionStore() extension.Store { return extension.Store{Home: c.Home} }

// ReadExtension understands the files of an extension. With an error, it still has a name.
func ReadExtension(entry extension.Entry) (Extension, error) {
	return readExtension(entry, trust.Extension(entry.Dir))
}

func readExtension(entry extension.Entry, files trust.Files) (Extension, error) {
	p, err := readParts(entry.Dir, files)
	p.Name = cmp.Or(p.Name, filepath.Base(entry.Dir))
	return Extension{Entry: entry, parts: p}, cmp.Or(entry.Err, err)
}

// Unagreed returns the grants that are new since the user was last asked.
func (e Extension) Unagreed(agreed []string) []string {
	return slices.DeleteFunc(e.Grants(), func(line string) bool { return slices.Contains(agreed, line) })
}

// ContextPaths returns the extension's context files.
func (e Extension) ContextPaths() (files []string) {
	names := e.ContextFiles
	if names == nil {
		names = []string{"IFLOW.md", "GEMINI.md"}
	}
	for _, name := range names {
		if file := filepath.Join(e.Dir, name); exists(file) {
			files = append(files, file)
		}
	}
	return files
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Describe gives a line that names the extension, and beneath it a line for each thing that it does.
func (e Extension) Describe() string {
	lines := append([]string{fmt.Sprintf("%s (%s)", strings.TrimSpace(e.Name+" "+e.Version), e.Source)}, e.Grants()...)
	note := func(label string, items []string) {
		if len(items) > 0 {
			lines = append(lines, label+strings.Join(items, ", "))
		}
	}
	var context, added, denied []string
	for _, file := range e.ContextPaths() {
		context = append(context, strings.TrimPrefix(file, e.Dir+string(filepath.Separator)))
	}
	for _, file := range e.files.Names() {
		if name, ok := strings.CutPrefix(file, "commands/"); ok {
			added = append(added, "/"+commands.Name(name))
		} else if strings.HasPrefix(file, "policies/") {
			denied = append(denied, "the rules of "+file)
		}
	}
	added = append(added, trust.Definitions(e.Dir, ".").Names()...)
	note("tells the model: ", context)
	note("adds: ", added)
	note("restricts: ", slices.Concat(e.ExcludeTools, denied))
	if e.Off != "" {
		lines = []string{lines[0], "off: " + e.Off}
	}
	for i := range lines {
		lines[i] = strings.ReplaceAll(lines[i], "\n", `\n`)
	}
	return strings.Join(lines, "\n  ")
}

// ActiveExtensions returns those of c.Extensions that are used in this run.
func (c *Config) ActiveExtensions() []Extension {
	return slices.DeleteFunc(slices.Clone(c.Extensions), func(e Extension) bool { return e.Off != "" })
}

// DescribeExtensions lists the extensions, for a person.
func (c *Config) DescribeExtensions() string {
	var blocks []string
	for _, e := range c.Extensions {
		blocks = append(blocks, e.Describe())
	}
	return cmp.Or(strings.Join(blocks, "\n"), "There are no extensions. iflow extensions install adds one.")
}

// loadExtensions finds the extensions, and adds what those in use bring to the settings.
func (c *Config) loadExtensions() {
	byName := map[string]Extension{}
	add := func(e Extension, err error) {
		if err == nil {
			err = c.objectToExtension(e)
		}
		if e.Off = c.deselection(e.Name); e.Off == "" && err != nil {
			e.Off = hint.Inline(err)
			c.warn("the extension %s is skipped: %v", e.Name, err)
		}
		byName[strings.ToLower(e.Name)] = e
	}
	for _, entry := range c.ExtensionStore().Entries() {
		add(ReadExtension(entry))
	}
	for _, trusted := range c.trustedFolders() {
		if c.opts.Inspect {
			break
		}
		folders := trusted.contents.Extensions()
		for _, folder := range slices.Sorted(maps.Keys(folders)) {
			dir := filepath.Join(trusted.dir, folder)
			e, err := readExtension(extension.Entry{Dir: dir, Source: extension.Source{Location: dir}}, folders[folder])
			e.OfProject = true
			add(e, err)
		}
	}
	for _, name := range c.Addons.Extensions {
		if _, found := byName[strings.ToLower(name)]; !found && !strings.EqualFold(name, "none") {
			c.warn("%s: there is no extension %s\nhint: see iflow extensions list", c.origin("enabledExtensions"), name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c.Extensions = append(c.Extensions, byName[name])
	}
	c.ownServers = c.Addons.MCPServers
	c.useExtensions()
}

// deselection says why the user has left an extension out of this run, if so.
func (c *Config) deselection(name string) string {
	among := func(list []string) bool {
		return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, name) })
	}
	switch a := c.Addons; {
	case a.Extensions != nil && !among(a.Extensions):
		return "not named by " + c.origin("enabledExtensions")
	case c.opts.Flags.Changed("extensions"): // which is the whole truth for its run
		return ""
	case among(a.DisabledExtensions):
		return "extensions.disabled in " + c.origin("extensions.disabled")
	case extension.CheckName(name) != nil: // it is broken, and has no record
		return ""
	}
	switch on, err := c.ExtensionStore().Enabled(name, c.Dir); {
	case err != nil:
		c.warn("the extension %s is skipped: %v", name, err)
		return err.Error()
	case !on:
		return "disabled; iflow extensions enable " + name + " turns it on"
	}
	return ""
}

// objectToExtension says why one that is in order may still not be used.
func (c *Config) objectToExtension(e Extension) error {
	if err := c.AdmitSource(e.Source); err != nil {
		return err
	}
	// An agent may have written to a linked folder, in this workspace or in another.
	if e.Source.Kind == extension.Link && !e.Foreign {
		if added := e.Unagreed(e.Agreed); len(added) > 0 {
			return hint.Errorf("it has changed since it was linked, and now %s", added[0]).Try("review that with iflow extensions update %s", e.Name)
		}
	} else if !e.OfProject && c.inWorkspace(e) {
		return hint.Errorf("it lies in the workspace, where the agent can change it").Try("run iflow extensions link %s", e.Dir)
	}
	return nil
}

// inWorkspace reports whether the sandbox has an extension's folder as part of the
// workspace. The user's own folders are hidden even from one that takes them in.
func (c *Config) inWorkspace(e Extension) bool {
	return paths.WithinAny(e.Dir, c.Workspace()) && !paths.WithinAny(e.Dir, c.ExtensionStore().Roots())
}

// Workspace returns the project and the included folders.
func (c *Config) Workspace() []string { return append([]string{c.Dir}, c.Sandbox.IncludeDirs...) }

// sourceLimit is one layer's security.allowedExtensions.
type sourceLimit struct {
	patterns []*regexp.Regexp
	origin   string
}

// limitSources notes a layer's limit, which no later layer lifts.
func (c *Config) limitSources(patterns []string, origin string) error {
	limit := sourceLimit{origin: origin}
	for _, pattern := range patterns {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return hint.Errorf("%s: security.allowedExtensions: %w", origin, err).Try("write regular expressions, such as ^https://git\\.example\\.com/")
		}
		limit.patterns = append(limit.patterns, compiled)
	}
	if len(patterns) > 0 {
		c.sourceLimits = append(c.sourceLimits, limit)
	}
	return nil
}

// AdmitSource returns [ErrInvalid] if the security settings forbid extensions from a source.
func (c *Config) AdmitSource(source extension.Source) error {
	if source.Kind == extension.Git && c.Security.BlockGitExtensions {
		return invalid(fmt.Errorf("%s: extensions from git are forbidden by security.blockGitExtensions in %s", source.Public(), c.origin("security.blockGitExtensions")))
	}
	// A pattern for one folder or account must not admit a path that climbs out of it.
	climbs := source.Kind == extension.Git && strings.Contains(strings.ReplaceAll(strings.ToLower(source.Location), "%2e", "."), "..")
	for _, limit := range c.sourceLimits {
		if climbs || !slices.ContainsFunc(limit.patterns, func(p *regexp.Regexp) bool { return p.MatchString(source.Public()) }) {
			return invalid(fmt.Errorf("%s: not among security.allowedExtensions in %s", source.Public(), limit.origin))
		}
	}
	return nil
}

// MayChangeExtensions returns [ErrUntrusted] unless the folder is trusted.
func (c *Config) MayChangeExtensions() error {
	if c.trusted() {
		return nil
	}
	return failure{hint.Errorf("%s: the folder is %s, so extensions cannot be changed from it", c.Dir, c.Trust.Level).
		Try("go to a trusted folder, or run iflow trust add"), ErrUntrusted}
}

// Reach returns the folders that an agent's files can get into.
func (c *Config) Reach() []string { return append(c.Workspace(), c.Behind...) }
