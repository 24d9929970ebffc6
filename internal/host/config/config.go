// Package config turns settings files, env files, the environment and flags into
// typed values, and says how far the folder is trusted.
//
// A [Config] does not change once it is loaded: [Config.With] makes another.
//
// Load fails only for a bad configuration, so that commands which need no model
// and no trust still work. [Settings] is where a setting is declared.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/pflag"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/policy"
	"iflow/internal/host/project"
	"iflow/internal/host/project/state"
	"iflow/internal/host/project/trust"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// The kinds of failure, for [errors.Is].
var (
	ErrInvalid    = errors.New("bad configuration")
	ErrUntrusted  = errors.New("the folder is not trusted")
	ErrNoEndpoint = errors.New("no model endpoint")
)

// failure is an error of one of those kinds, in its own words.
type failure struct {
	error
	kind error
}

func (f failure) Unwrap() []error { return []error{f.error, f.kind} }

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return failure{err, ErrInvalid}
}

// Options say what to load.
type Options struct {
	// Dir is the project's folder, as an absolute path.
	Dir string
	// Environ is the real environment.
	Environ []string
	// Flags is a parsed set with the flags of [AddFlags], or nil.
	Flags *pflag.FlagSet
	// Headless means that there is nobody to ask.
	Headless bool
	// Inspect judges the folder but leaves its files out even if it is trusted, so
	// that broken ones cannot stand in the way of a decision on it.
	Inspect bool
}

// Config is the settings after every layer, and what goes with them.
type Config struct {
	Settings
	SandboxVariables SandboxVariables
	Flags            Flags
	Debug            bool
	// Behind is the user's folders, where the workspace is a stage of them at another path.
	Behind []string
	// Answers are what is remembered for the project, and then what was granted in this run.
	Answers []project.Grant

	Project project.Project
	// Dir is the folder to work in, without symlinks: the project's, or a copy of that.
	Dir string
	// UserHome is what "~" means, and the folder to protect. Home is where iflow keeps
	// its own files, which IFLOW_CLI_HOME can move.
	UserHome, Home string
	State          state.Dir
	// Trust is the verdict on Dir. Unless it is trusted, none of its files applies.
	Trust trust.Verdict
	// Root's files apply beneath those of Dir, if both are trusted.
	Root Root

	// Extensions are the user's and a trusted project's, in the order of their names.
	Extensions []Extension
	// Definitions are the skills and sub-agents.
	Definitions Definitions

	// Warnings are for the user. They may quote a project's files.
	Warnings []string
	// Keys are the model keys in any layer, for redaction, without those so short
	// that they can only be placeholders.
	Keys []string
	// KeyFiles hold a key in plain text, and must be hidden from the sandbox.
	KeyFiles []string

	opts          Options
	environment   variables // the real one
	variables     variables // and beneath it those of envFiles
	envFiles      []*envFile
	project, root *projectFiles
	rootServers   map[string]bool // by name, whether a server is the root's
	origins       map[*setting][]string
	strays        []stray
	hooks         []hooks.Definition
	// projectAllowed is the part of allowedTools that only the project names.
	projectAllowed []string
	required       requirement
	imageScope     scope                // of the layer that has named the image
	ownServers     map[string]MCPServer // those of the settings, without the extensions'
	sourceLimits   []sourceLimit
}

// Load reads the configuration. Its errors are [ErrInvalid]. The only thing that
// it writes is the digest of a trusted folder that it sees for the first time.
func Load(opts Options) (*Config, error) {
	c, err := locate(opts)
	if err == nil {
		err = c.load()
	}
	if err == nil {
		c.Answers, err = c.Project.Grants()
	}
	if err != nil {
		return nil, invalid(err)
	}
	return c, nil
}

// Locate returns the project that [Load] would read, and reads none of its files.
func Locate(opts Options) (project.Project, error) {
	c, err := locate(opts)
	return c.Project, invalid(err)
}

func locate(opts Options) (c *Config, err error) {
	opts.Flags = cmp.Or(opts.Flags, &pflag.FlagSet{})
	e := variables(env.ToMap(opts.Environ))
	c = &Config{opts: opts, Dir: paths.Real(opts.Dir), Flags: readFlags(opts.Flags), environment: e, project: &projectFiles{files: &files{}}, root: &projectFiles{files: &files{}}}
	own, err := os.UserHomeDir()
	if own = cmp.Or(e["HOME"], e["USERPROFILE"], own, e.either("CLI_HOME")); own == "" {
		return c, hint.Errorf("home folder: %w", err).Try("set HOME or IFLOW_CLI_HOME")
	}
	c.UserHome, c.Home = paths.Real(paths.From(c.Dir, own)), paths.Real(paths.From(c.Dir, cmp.Or(e.either("CLI_HOME"), own)))
	c.State = state.Dir(filepath.Join(c.Home, ".iflow"))
	c.Project = project.Find(c.Dir, c.State)
	return c, nil
}

// Reload reads the project's configuration afresh.
func (c *Config) Reload() (*Config, error) { return Load(c.opts) }

// With returns a copy of the configuration with a change. That may replace a list
// or map, but must not write into one.
func (c *Config) With(change func(*Config)) *Config {
	next := *c
	change(&next)
	return &next
}

// WithEdit extends a trusted folder's trust to an approved edit of one of its files,
// and to nothing else that may have changed since the start. The settings stay as they are.
func (c *Config) WithEdit(name string, before, after []byte) (*Config, error) {
	if !c.Trust.Bound() || string(c.project.contents[name].Data) != string(before) {
		return c, nil
	}
	contents := trust.Files{}
	maps.Copy(contents, c.project.contents)
	contents[name] = trust.File{Data: after}
	edited := c.With(func(next *Config) {
		next.project = readProject(c.Dir, contents, c.project.definitions, c.project.mentionedElsewhere)
	})
	return edited, c.TrustStore().Bind(c.Dir, c.Trust.Keeping(edited.project.snapshot()))
}

// Tuning returns the settings that the tools obey.
func (c *Config) Tuning() chat.Tuning {
	tuning := chat.Tuning{ShellTimeout: c.Tools.ShellTimeout, NoGitIgnore: !c.Tools.RespectGitIgnore, NoAgentIgnore: !c.Tools.RespectAgentIgnore}
	if names, _ := c.Get("contextFileName"); names.IsDefault() {
		tuning.SpareContextFile = "CLAUDE.md"
	}
	return tuning
}

func (c *Config) load() error {
	if err := c.readEnvironment(); err != nil {
		return err
	}
	systemDefaults, system := readSystem(c.environment)
	user := readFolder(ofUser, c.Home, readOwn)
	if err := cmp.Or(systemDefaults.check(), system.check(), user.check()); err != nil {
		return err
	}
	// Whether trust is in force is settled without the project.
	if err := c.resolve(systemDefaults, user, system); err != nil {
		return err
	}
	if err := c.judgeProject(slices.Concat(systemDefaults.mentioned, user.mentioned, system.mentioned)); err != nil {
		return err
	}
	if c.trusted() && !c.opts.Inspect {
		sources := []*files{systemDefaults, user}
		for _, folder := range c.trustedFolders() {
			if err := folder.check(); err != nil {
				return err
			}
			sources = append(sources, folder.files)
		}
		if err := c.resolve(append(sources, system)...); err != nil {
			return err
		}
		for _, folder := range c.trustedFolders() {
			c.useDevcontainer(folder.dir, folder.projectFiles)
		}
	}
	c.findKeys(systemDefaults, user, c.root.files, c.project.files, system)
	if err := c.finish(); err != nil {
		return err
	}
	c.loadExtensions()
	c.loadDefinitions()
	return nil
}

// readEnvironment takes what only the real environment may say.
func (c *Config) readEnvironment() (err error) {
	e := c.environment
	c.Debug = switchedOn(c.opts.Flags, "debug") || slices.ContainsFunc([]string{"DEBUG", "DEBUG_MODE", "IFLOW_DEBUG"},
		func(name string) bool { return e[name] == "1" || strings.EqualFold(e[name], "true") })
	c.SandboxVariables, err = env.ParseAsWithOptions[SandboxVariables](env.Options{Environment: e})
	c.SandboxVariables.ProxyCommand = e.either("SANDBOX_PROXY_COMMAND")
	build, isBool := parseBool(cmp.Or(strings.TrimSpace(e["BUILD_SANDBOX"]), "false"))
	if c.SandboxVariables.Build = build; !isBool {
		return hint.Errorf("BUILD_SANDBOX: %q is neither true nor false", e["BUILD_SANDBOX"]).Try("set it to 1 to consent to a build")
	}
	return err
}

// resolve works the settings out afresh from the files, weakest first, the
// environment and the flags.
func (c *Config) resolve(sources ...*files) error {
	c.Settings, c.origins, c.required, c.imageScope = Settings{}, map[*setting][]string{}, requirement{}, ofDefaults
	c.Warnings, c.strays, c.envFiles, c.projectAllowed, c.hooks, c.sourceLimits = nil, nil, nil, nil, nil, nil
	c.rootServers = map[string]bool{}
	layers := []*layer{defaults()}
	for _, f := range sources {
		layers = append(layers, f.settings...)
		c.envFiles = append(c.envFiles, f.env...)
	}
	c.variables = variables{}
	for _, file := range c.envFiles {
		layers = append(layers, file.layer)
		owner := c.project
		if c.root.has(file.layer) {
			owner = c.root
		}
		maps.Copy(c.variables, owner.inForce(file))
		if len(file.refused) > 0 {
			c.warn("%s: only the real environment can set %s", file.path, strings.Join(file.refused, ", "))
		}
	}
	maps.Copy(c.variables, c.environment)
	for _, l := range append(layers, c.environment.layer(""), flagLayer(c.opts.Flags)) {
		if err := c.apply(l); err != nil {
			return err
		}
	}
	return nil
}

// finish applies the rules that span settings.
func (c *Config) finish() error {
	for _, list := range [][]string{c.Sandbox.AllowedPaths, c.Sandbox.IncludeDirs, c.Approval.PolicyPaths} {
		c.absolute(list)
	}
	for i, mount := range c.Sandbox.Mounts {
		c.Sandbox.Mounts[i] = c.MountFrom(mount)
	}
	for i, pattern := range c.Sandbox.HiddenPaths {
		c.Sandbox.HiddenPaths[i] = paths.ExpandHome(pattern, c.UserHome)
	}
	c.SandboxVariables.SeatbeltProfile = cmp.Or(c.SandboxVariables.SeatbeltProfile, c.Sandbox.Choice.Profile)
	switch reason, forbidden := c.forbiddenModes()[c.Approval.Mode]; {
	case !forbidden:
	case c.Approval.Mode == policy.Yolo && c.Security.DisableYolo:
		return fmt.Errorf("%s: %s", c.origin("approvalMode"), reason)
	default:
		c.warn("%s is ignored: %s", c.origin("approvalMode"), reason)
		c.Approval.Mode = policy.Default
	}
	return nil
}

// absolute makes the paths in a list absolute, in place.
func (c *Config) absolute(list []string) []string {
	for i, path := range list {
		list[i] = paths.From(c.Dir, paths.ExpandHome(path, c.UserHome))
	}
	return list
}

func (c *Config) trusted() bool { return c.Trust.Level == trust.Trusted }

// exposed reports whether an untrusted project's code would run on the host.
func (c *Config) exposed() bool { return !c.trusted() && c.Sandbox.Choice.Off }

func (c *Config) origin(key string) string {
	return strings.Join(c.origins[declared().byKey[key]], ", ")
}

func (c *Config) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
