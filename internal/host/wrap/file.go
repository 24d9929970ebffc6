package wrap

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"iflow/internal/host/config"
	"iflow/internal/host/project/state"
	"iflow/internal/host/wrap/inference"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/tomlerr"
	"iflow/internal/shared/untrusted"
)

const (
	version   = 1
	extension = ".toml"
	maxFile   = 1 << 20
)

//go:embed agents/*.toml
var builtIn embed.FS

// ErrUnknown means that no description has some name.
var ErrUnknown = errors.New("no such agent")

// Folder holds the user's own descriptions. A project has none, since a description
// says where a key is sent.
func Folder(dir state.Dir) string { return filepath.Join(string(dir), "wrap") }

// Names returns those of all the agents, in order.
func Names(dir state.Dir) (names []string) {
	ours, _ := builtIn.ReadDir("agents") // it is embedded
	own, _ := os.ReadDir(Folder(dir))    // most users have none
	for _, entry := range slices.Concat(ours, own) {
		if name, found := strings.CutSuffix(entry.Name(), extension); found && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Load reads the user's description of an agent, or else iflow's. Its errors are
// [ErrUnknown] and [config.ErrInvalid].
func Load(dir state.Dir, name string) (*Agent, error) {
	origin := filepath.Join(Folder(dir), name+extension)
	if names := Names(dir); !slices.Contains(names, name) {
		return nil, hint.Errorf("%w: %q", ErrUnknown, name).Try("name one of %s, or describe it in %s", strings.Join(names, ", "), origin)
	}
	var data []byte
	_, err := os.Lstat(origin)
	if err == nil {
		target := paths.Real(origin) // people keep such files with their dotfiles
		data, err = untrusted.ReadFile(filepath.Dir(target), filepath.Base(target), maxFile)
	} else if ours, absent := builtIn.ReadFile("agents/" + name + extension); absent == nil {
		data, origin, err = ours, "", nil
	}
	a := &Agent{Name: name, Origin: origin, Text: untrusted.Text(data)}
	if err == nil {
		err = a.parse()
	}
	if err != nil {
		return nil, hint.Or(fmt.Errorf("%w: %s: %w", config.ErrInvalid, origin, err), "correct the file; iflow wrap --show claude prints one to go by")
	}
	return a, nil
}

// parse fills the agent in from its text.
func (a *Agent) parse() error {
	// A later version may have keys that this one does not know.
	var head struct {
		Version int `toml:"version"`
	}
	if err := toml.Unmarshal([]byte(a.Text), &head); err != nil {
		return tomlerr.Explain(err)
	} else if head.Version > version {
		return hint.Errorf("its version is %d, and this iflow reads version %d", head.Version, version).Try("update iflow")
	} else if head.Version != version {
		return fmt.Errorf(`it must begin with "version = %d"`, version)
	}
	if err := toml.NewDecoder(strings.NewReader(a.Text)).DisallowUnknownFields().Decode(a); err != nil {
		return tomlerr.Explain(err)
	}
	a.Program = cmp.Or(a.Program, a.Name)
	a.Title = cmp.Or(a.Title, a.Name)
	a.Install = cmp.Or(a.Install, "COMMAND-THAT-INSTALLS-IT")
	return a.check()
}

func (a *Agent) check() error {
	if strings.ContainsAny(a.Program, "/\\ \t\n") || strings.HasPrefix(a.Program, "-") {
		return hint.Errorf("program: %q is not the name of one", a.Program).Try("put its folder on PATH, and its arguments in args")
	}
	if len(a.Vendors) == 0 {
		return errors.New("it has no [[vendor]]")
	}
	for i, v := range a.Vendors {
		if err := v.check(); err != nil {
			return fmt.Errorf("vendor %d: %w", i+1, err)
		} else if slices.ContainsFunc(a.Vendors[:i], func(other Vendor) bool { return other.API == v.API }) {
			return hint.Errorf("vendor %d: another has the api %q too", i+1, v.API).Try("describe the agent once for each of them")
		}
	}
	for _, pattern := range a.Keep {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("keep: %q is not a pattern", pattern)
		}
	}
	return cmp.Or(checkVariables("pass", a.Pass), checkPaths("forget", a.Forget), checkPaths("keep", a.Keep), a.Setup.check(), a.WithoutFetching.check())
}

func (v Vendor) check() error {
	api, known := v.api()
	if !known {
		var names []string
		for _, api := range inference.APIs() {
			names = append(names, api.Name)
		}
		return fmt.Errorf("api: %q is not one of %s", v.API, strings.Join(names, ", "))
	}
	if _, err := parseURL(api.URL); err != nil {
		return fmt.Errorf("url: %w", err)
	}
	if len(api.Keys) == 0 {
		return errors.New("keyVariables must say which key goes to its url")
	}
	return cmp.Or(checkVariables("keyVariables", v.Keys), checkVariables("urlVariables", v.URLs), v.Setup.check(urlMark, tokenMark))
}

// check takes the placeholders that its arguments and variables may have, besides the folders'.
// Files may have no others, since all of a project's runs share them.
func (s Setup) check(marks ...string) error {
	folders := []string{homeMark, dirMark}
	return cmp.Or(checkVariables("env", slices.Sorted(maps.Keys(s.Env))), checkPaths("files", slices.Sorted(maps.Keys(s.Files))),
		checkMarks("args", s.Args, append(folders, marks...)), checkMarks("env", slices.Sorted(maps.Values(s.Env)), append(folders, marks...)),
		checkMarks("files", slices.Sorted(maps.Values(s.Files)), folders))
}

var (
	variableName = lazy.Regexp(`^[A-Za-z_]\w*$`)
	// placeholder leaves a shell's ${NAME} alone.
	placeholder = lazy.Regexp(`(?:^|[^$])(\{[A-Za-z]+\})`)
)

// checkVariables does not quote what is wrong, which may be a key in the place of its variable.
func checkVariables(key string, names []string) error {
	if i := slices.IndexFunc(names, func(name string) bool { return !variableName().MatchString(name) }); i >= 0 {
		return fmt.Errorf("%s: entry %d is not the name of a variable", key, i+1)
	}
	return nil
}

func checkPaths(key string, names []string) error {
	for _, name := range names {
		if !fs.ValidPath(name) || name == "." || strings.HasPrefix(name, "~") || strings.Contains(name, `\`) {
			return hint.Errorf("%s: %q is not a path within the home folder", key, name).Try("write it as in .agent/settings.json")
		}
	}
	return nil
}

func checkMarks(key string, texts, allowed []string) error {
	for _, match := range placeholder().FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		if !slices.Contains(allowed, match[1]) {
			return hint.Errorf("%s: %s stands for nothing here", key, match[1]).
				Try("there are %s and %s, and in a vendor's args and env also %s and %s", homeMark, dirMark, urlMark, tokenMark)
		}
	}
	return nil
}
