package gitdir

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	format "github.com/go-git/go-git/v5/plumbing/format/config"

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

func (e Entry) includes() bool {
	return e.Key() == "include.path" || e.Key() == "includeif.*.path"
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

// ambiguous matches what git's parser and the library's might read differently.
// Git itself writes none of it.
var ambiguous = regexp.MustCompile(`\\\r?\n|\r[^\n]|\x00`)

// ReadConfig parses one file, without its includes.
func ReadConfig(path string) (Config, error) {
	text, err := untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), maxText)
	if err != nil {
		return nil, err
	}
	parsed := format.New()
	if err := format.NewDecoder(bytes.NewReader(text)).Decode(parsed); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var config Config
	for _, section := range parsed.Sections {
		for _, option := range section.Options {
			config = append(config, Entry{section.Name, "", option.Key, option.Value})
		}
		for _, sub := range section.Subsections {
			for _, option := range sub.Options {
				config = append(config, Entry{section.Name, sub.Name, option.Key, option.Value})
			}
		}
	}
	if ambiguous.Match(text) {
		return config, fmt.Errorf("%s has continued lines or control characters", path)
	}
	return config, nil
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

// UserConfig returns the user's own configuration, or none if there is no git.
// Git runs outside any repository, and is not taken from a writable folder.
func UserConfig(ctx context.Context, writable []string) Config {
	git, err := untrusted.LookPath("git", writable)
	if err != nil {
		return nil
	}
	cmd := exec.CommandContext(ctx, git, "config", "--global", "--includes", "--list", "--null")
	cmd.Dir = string(filepath.Separator)
	out, _ := cmd.Output() // fails if there is no file
	var config Config
	for line := range strings.SplitSeq(string(out), "\x00") {
		key, value, _ := strings.Cut(line, "\n")
		if section, name, ok := strings.Cut(key, "."); ok && !strings.Contains(name, ".") {
			config = append(config, Entry{Section: section, Name: name, Value: value})
		}
	}
	return config
}

var (
	urlCredentials  = regexp.MustCompile(`(?i)((?:https?|ftps?|socks\w*)://)[^/\s"]*@`)
	credentialLines = regexp.MustCompile(`(?im)^([ \t]*(?:\[.*\][ \t]*)?)(?:extraheader|helper|\w*pass(?:word)?|[\w-]*token)[ \t]*=(?:.*\\\r?\n)*.*$`)
)

// Scrub returns the text of a configuration file without the credentials in
// it, and whether there were any.
func Scrub(path string) (scrubbed []byte, changed bool, err error) {
	text, err := untrusted.ReadFile(filepath.Dir(path), filepath.Base(path), maxText)
	scrubbed = credentialLines.ReplaceAll(urlCredentials.ReplaceAll(text, []byte("$1")), []byte("$1"))
	return scrubbed, !bytes.Equal(scrubbed, text), err
}
