package gitdir

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	format "github.com/go-git/go-git/v5/plumbing/format/config"

	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// Entry is one line of git configuration.
type Entry struct {
	Section, Subsection, Name, Value string
}

// Config is the entries of a configuration file.
type Config []Entry

// Key returns the entry's name in lower case, with "*" for any subsection.
func (e Entry) Key() string {
	if e.Subsection != "" {
		return strings.ToLower(e.Section + ".*." + e.Name)
	}
	return strings.ToLower(e.Section + "." + e.Name)
}

// Includes reports whether the entry names another file, perhaps on a condition.
func (e Entry) Includes() bool {
	return e.Key() == "include.path" || e.Key() == "includeif.*.path"
}

// LeadsOut reports whether the value could be a path outside the repository.
func (e Entry) LeadsOut() bool {
	path := strings.TrimPrefix(e.Value, ":(optional)")
	return filepath.IsAbs(path) || strings.HasPrefix(path, "~") || slices.Contains(strings.Split(path, "/"), "..")
}

// Last returns the value in force for a [Entry.Key].
func (c Config) Last(key string) (value string) {
	for _, entry := range c {
		if entry.Key() == key {
			value = entry.Value
		}
	}
	return value
}

// These follow git's own parser. The libraries that there are refuse some files that
// git obeys, such as one with [branch.main], and read others differently.
var (
	blank   = lazy.Regexp(`^(?:[ \t\r\n]|[#;].*)*`)
	header  = lazy.Regexp(`^\[([A-Za-z0-9-]+)(\.[A-Za-z0-9.-]+)?(?:[ \t\r]+"((?:[^"\\\n]|\\.)+)")?\]`)
	setting = lazy.Regexp(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:\n|(=)((?:[^"\\\n#;]|\\[ntb"\\\n]|"(?:[^"\\\n]|\\[ntb"\\\n])*")*)(?:[#;].*)?\n)`)
	escaped = lazy.Regexp(`\\(.)`)
	// valuePart matches the parts of a value: an escape, a quote, blanks, or other text.
	valuePart = lazy.Regexp(`(?s)\\.|"|[ \t\r]+|[^\\" \t\r]+`)
	escapes   = strings.NewReplacer("\\\n", "", `\n`, "\n", `\t`, "\t", `\b`, "\b", `\"`, `"`, `\\`, `\`)
)

// ReadConfig parses one file, without its includes. After an error, it is not
// known what git would make of the file.
func ReadConfig(path string) (Config, error) {
	data, err := untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), maxText)
	if err != nil {
		return nil, err
	}
	return ParseConfig(path, data)
}

// ParseConfig is [ReadConfig] for a file that has been read.
func ParseConfig(path string, data []byte) (Config, error) {
	if bytes.Contains(data, []byte{0}) {
		return nil, fmt.Errorf("%s is not text", path)
	}
	whole := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n") + "\n\n"
	var config Config
	var section, subsection string
	for text := whole; ; {
		if text = text[len(blank().FindString(text)):]; text == "" {
			return config, nil
		}
		var found []string
		if found = header().FindStringSubmatch(text); found != nil {
			section, subsection = found[1], strings.ToLower(found[2])
			if found[3] != "" {
				subsection += "." + escaped().ReplaceAllString(found[3], "$1")
			}
			subsection = strings.TrimPrefix(subsection, ".")
		} else if found = setting().FindStringSubmatch(text); found != nil {
			value := "true"
			if found[2] == "=" {
				value = unquote(found[3])
			}
			if section != "" { // or git ignores it
				config = append(config, Entry{section, subsection, found[1], value})
			}
		} else {
			return config, fmt.Errorf("%s: line %d is not git configuration", path, 1+strings.Count(whole[:len(whole)-len(text)], "\n"))
		}
		text = text[len(found[0]):]
	}
}

// unquote drops a value's quotes, and the blanks around it that are outside them.
func unquote(written string) string {
	var value strings.Builder
	quoted, blanks := false, ""
	for _, part := range valuePart().FindAllString(written, -1) {
		if !quoted && strings.Trim(part, " \t\r") == "" {
			if value.Len() > 0 {
				blanks = part
			}
			continue
		}
		value.WriteString(blanks)
		if blanks = ""; part == `"` {
			quoted = !quoted
		} else {
			value.WriteString(escapes.Replace(part))
		}
	}
	return value.String()
}

// Encode returns the text of a configuration file.
func (c Config) Encode() []byte {
	config := format.New()
	for _, e := range c {
		config.AddOption(e.Section, e.Subsection, e.Name, e.Value)
	}
	var text bytes.Buffer
	_ = format.NewEncoder(&text).Encode(config) // a buffer takes all
	return text.Bytes()
}

// UserConfig returns the configuration of every scope but the repository's, or none if
// there is no git. Plain includes are already read, and there is one for each file behind
// it. The paths in the others are made absolute.
// Git runs outside any repository, and is not taken from a writable folder.
func UserConfig(ctx context.Context, writable []string) Config {
	git, err := untrusted.LookPath("git", writable)
	if err != nil {
		return nil
	}
	cmd := exec.CommandContext(ctx, git, "--git-dir="+os.DevNull, "config", "--list", "--null", "--show-scope", "--show-origin")
	cmd.Dir = string(filepath.Separator)
	out, _ := cmd.Output() // with a broken file, git does nothing at all
	var config Config
	for fields := strings.Split(string(out), "\x00"); len(fields) > 3; fields = fields[3:] {
		file, inFile := strings.CutPrefix(fields[1], "file:")
		if include := (Entry{Section: "include", Name: "path", Value: file}); inFile && !slices.Contains(config, include) {
			config = append(config, include)
		}
		key, value, hasValue := strings.Cut(fields[2], "\n")
		section, name, _ := strings.Cut(key, ".")
		entry := Entry{Section: section, Name: name, Value: value}
		if last := strings.LastIndexByte(name, '.'); last >= 0 {
			entry.Subsection, entry.Name = name[:last], name[last+1:]
		}
		if !hasValue {
			entry.Value = "true"
		}
		if inFile && entry.LeadsOut() && paths.Touches(file, writable) {
			continue // it is the project's word, not the user's
		}
		if kind, pattern, _ := strings.Cut(entry.Subsection, ":"); entry.Includes() {
			if entry.Value = Expand(filepath.Dir(file), value); strings.HasPrefix(kind, "gitdir") {
				entry.Subsection = kind + ":" + IncludePattern(filepath.Dir(file), pattern)
			}
		}
		config = append(config, entry)
	}
	return config
}

// IncludePattern completes that of a conditional include in a file in dir.
func IncludePattern(dir, pattern string) string {
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if strings.HasPrefix(pattern, "./") || strings.HasPrefix(pattern, "~") || filepath.IsAbs(pattern) {
		return filepath.ToSlash(Expand(dir, pattern))
	}
	return "**/" + pattern
}

var (
	urlCredentials  = lazy.Regexp(`(?i)((?:https?|ftps?|socks\w*)://)[^/\s"]*@`)
	credentialLines = lazy.Regexp(`(?im)^([ \t]*(?:\[.*\][ \t]*)?)(?:extraheader|helper|\w*pass(?:word)?|[\w-]*token)[ \t]*=(?:.*\\\r?\n)*.*$`)
)

// Scrub returns the text of a configuration file without the credentials in
// it, and whether there were any.
func Scrub(path string) (scrubbed []byte, changed bool, err error) {
	text, err := untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), maxText)
	scrubbed = Scrubbed(text)
	return scrubbed, !bytes.Equal(scrubbed, text), err
}

// Scrubbed is [Scrub] for a file that has been read.
func Scrubbed(text []byte) []byte {
	return credentialLines().ReplaceAll(urlCredentials().ReplaceAll(text, []byte("$1")), []byte("$1"))
}
