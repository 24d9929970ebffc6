package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
)

// ourVariable matches text that sets a variable meant for iflow or Gemini.
var ourVariable = lazy.Regexp(`(?m)^\s*(?:export\s+)?(?:IFLOW|iflow|GEMINI)_`)

// projectFiles is the project's files, read once, so that what is obeyed is what was judged.
type projectFiles struct {
	*files
	contents trust.Files
	// definitions are those of its skills and sub-agents.
	definitions trust.Files
	// mentionedElsewhere are the variables that the other layers' settings refer to.
	mentionedElsewhere []string
	// obeyed are the variables that iflow takes from its plain .env.
	obeyed rules.Variables
	// bound says that trust, if they have it, is for these very files.
	bound bool
}

func readProject(dir string, contents, definitions trust.Files, mentioned []string) *projectFiles {
	read := func(path string) ([]byte, error) {
		name, _ := filepath.Rel(dir, path)
		file, ok := contents[filepath.ToSlash(name)]
		if !ok {
			return nil, fs.ErrNotExist
		}
		return file.Data, file.Err
	}
	files := readFolder(ofProject, dir, read)
	return &projectFiles{files, contents, definitions, mentioned, slices.Concat(ownVariables(), mentioned, files.mentioned), false}
}

// ownVariables are those that the declared settings and the vendors read.
func ownVariables() rules.Variables {
	names := rules.Variables{"IFLOW_*", "iflow_*", "GEMINI_*"}
	for _, s := range declared().all {
		names = append(names, s.list("env")...)
	}
	for _, v := range vendors {
		if vendorVariable(v.keyVariable) {
			names = append(names, v.keyVariable, v.urlVariable)
		}
	}
	return slices.DeleteFunc(names, hostOnly)
}

// ObeyedVariables returns all that a project's plain .env can set for iflow. Trust is
// bound to them, and neither a sandbox nor a restore may plant them.
func (c *Config) ObeyedVariables() rules.Variables { return c.project.obeyed }

// inForce returns the variables of an env file that may have an effect.
func (p *projectFiles) inForce(file *envFile) variables {
	inForce := maps.Clone(file.variables)
	if p.has(file.layer) && !dedicated(file.path) {
		maps.DeleteFunc(inForce, func(name, _ string) bool { return !p.obeyed.Has(name) })
	}
	return inForce
}

// snapshot is what trust is bound to. Of a plain .env that is only the variables
// that iflow obeys, so that the project's own may change freely.
func (p *projectFiles) snapshot() trust.Snapshot {
	contents := maps.Clone(p.contents)
	delete(contents, rules.EnvFile)
	for _, file := range p.env {
		var obeyed []byte
		for _, name := range p.inForce(file).names() {
			obeyed = fmt.Appendf(obeyed, "%q=%q\n", name, file.variables[name])
		}
		if !dedicated(file.path) && obeyed != nil {
			contents[rules.EnvFile] = trust.File{Data: obeyed}
		}
	}
	return contents.Snapshot(p.grants(), p.definitions)
}

// configured returns the files in which the project configures iflow or Gemini.
func (p *projectFiles) configured() (names []string) {
	for _, name := range p.contents.Names() {
		switch {
		case name == rules.EnvFile && !ourVariable().Match(jsonc.Text(p.contents[name].Data)):
		case slices.Contains(rules.InSettings("settings.json"), name), name == rules.EnvFile, slices.Contains(rules.InSettings(rules.EnvFile), name),
			inSettings("policies", name),
			trust.OfExtension(name) && slices.Contains(trust.Manifests, filepath.Base(name)):
			names = append(names, name)
		}
	}
	return names
}

// TrustStore returns the user's decisions on folders.
func (c *Config) TrustStore() trust.Store {
	peer := cmp.Or(c.environment.either("CLI_TRUSTED_FOLDERS_PATH"), filepath.Join(c.Home, ".gemini", "trustedFolders.json"))
	return trust.Store{State: c.State, Peer: peer}
}

// judgeProject reads the files of the project and its root, and sets c.Trust.
func (c *Config) judgeProject(mentioned []string) (err error) {
	if err := c.judgeRoot(mentioned); err != nil {
		return err
	}
	if c.Root.Trust == trust.Trusted {
		mentioned = slices.Concat(mentioned, c.root.mentioned)
	}
	c.project, c.Trust, err = c.judge(c.Dir, mentioned)
	if names := c.project.configured(); !c.trusted() && len(names) > 0 {
		c.warn("this folder is %s, so iflow ignores its %s", c.Trust.Level, strings.Join(names, ", "))
	}
	return err
}

func (c *Config) readFiles(dir string, mentioned []string) *projectFiles {
	var contents, definitions trust.Files
	if dir != c.Home { // where they are the user's own
		contents = c.readDevcontainer(dir, trust.Read(dir))
		definitions = trust.Definitions(dir, slices.Concat(rules.DefinitionFolders, slices.Collect(maps.Keys(contents.Extensions())))...)
	}
	return readProject(dir, contents, definitions, mentioned)
}

// judge reads a folder's files, and gives the verdict on them.
func (c *Config) judge(dir string, mentioned []string) (p *projectFiles, verdict trust.Verdict, err error) {
	p = c.readFiles(dir, mentioned)
	snapshot := p.snapshot()
	const variable = "CLI_TRUST_WORKSPACE"
	switch trusted, set := parseBool(c.environment.either(variable)); {
	case set:
		verdict = trust.Verdict{Level: trust.Distrusted, Origin: "GEMINI_" + variable, Snapshot: snapshot}
		if c.environment["IFLOW_"+variable] != "" {
			verdict.Origin = "IFLOW_" + variable
		}
		if trusted {
			verdict.Level = trust.Trusted
		}
	case !c.Security.FolderTrust:
		verdict = trust.Verdict{Level: trust.Trusted, Origin: c.origin("security.folderTrust.enabled"), Snapshot: snapshot}
	default:
		p.bound = true
		if verdict, err = c.TrustStore().Judge(dir, snapshot); err == nil && verdict.Level == trust.Unknown {
			verdict, err = c.shareTrust(dir, verdict, mentioned)
		}
	}
	return p, verdict, err
}

// CheckTrust returns [ErrUntrusted] if a headless run must not go on: the folder
// is not trusted, and either it configures iflow or there is no sandbox. With
// --skip-trust the run goes on, and the folder stays untrusted. In a trusted folder it
// returns that error if hooks would run from a folder that is too large for the trust to cover.
func (c *Config) CheckTrust() error {
	if c.trusted() {
		return c.checkHookFolders()
	}
	if !c.opts.Headless || c.Flags.SkipTrust {
		return nil
	}
	var cause string
	switch names := c.project.configured(); {
	case len(names) > 0:
		cause = "it configures iflow in " + strings.Join(names, ", ")
	case c.Sandbox.Choice.Off:
		cause = "there is no sandbox"
	default:
		return nil
	}
	lines := slices.Concat([]string{fmt.Sprintf("%s: the folder is %s, and %s", c.Dir, c.Trust.Level, cause)}, c.Trust.Changes)
	return failure{hint.Errorf("%s", strings.Join(lines, "\n  ")).
		Try("review it with iflow trust, then run iflow trust add or set GEMINI_CLI_TRUST_WORKSPACE=true; --skip-trust goes ahead without the folder's files"), ErrUntrusted}
}

// inSettings reports whether one of a project's files lies in a subfolder of its settings.
func inSettings(subfolder, name string) bool {
	return slices.ContainsFunc(rules.InSettings(subfolder+"/"), func(dir string) bool { return strings.HasPrefix(name, dir) })
}
