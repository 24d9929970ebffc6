package config

import (
	"reflect"
	"strings"

	"github.com/spf13/pflag"
)

// AddFlags defines the flags that [Load] reads. A bare -s is --sandbox=true, so
// the caller must join "-s NAME" into "-s=NAME" before parsing.
func AddFlags(flags *pflag.FlagSet) {
	for _, s := range declared().all {
		for _, spec := range s.list("flag") {
			name, letter, _ := strings.Cut(spec, "/")
			usage := s.tag("doc")
			switch kind := s.field.Type.Kind(); {
			case kind == reflect.Bool, s.field.Type == reflect.TypeFor[*bool]():
				flags.BoolP(name, letter, false, usage)
			case kind == reflect.Slice:
				flags.StringArrayP(name, letter, nil, usage)
			default:
				flags.StringP(name, letter, "", usage)
			}
		}
	}
	flags.Lookup("sandbox").NoOptDefVal = "true"
	flags.Bool("no-sandbox", false, "The same as --sandbox=false.")
	flags.BoolP("yolo", "y", false, "The same as --approval-mode=yolo.")
	flags.BoolP("debug", "d", false, "Say how the sandbox is chosen and started.")
	flags.Bool("skip-trust", false, "Go ahead in a folder that is not trusted, without its settings.")
	flags.StringArray("reveal", nil, "Let the sandbox read a path or pattern that would be hidden as a secret.")
	flags.StringSlice("forward-port", nil, "Make a port of this machine's loopback appear on the sandbox's.")
	flags.StringArray("mount", nil, "Share a folder with the sandbox: FROM[:TO][:ro|rw].")
	flags.StringSlice("publish", nil, "Make a port of the sandbox's loopback appear on this machine's.")
	flags.StringArray("env", nil, "Give the sandbox a variable: NAME=value, or NAME for the value that it has here.")
	flags.StringSlice("login", nil, "Have the host sign the sandbox's requests with a login of your settings, or a preset such as @git or @npm.")
	flags.StringArray("allow-push", nil, "Let git in the sandbox add commits to a branch of the remotes: [REMOTE:]BRANCH, or a pattern. It implies --login @git.")
	flags.StringArray("allow-force-push", nil, "The same as --allow-push, and let it rewrite or delete that branch too.")
	flags.StringArray("accept-remote", nil, "Accept the address of a remote that has changed since @git was last granted.")
	flags.Bool("allow-home", false, "Accept a workspace that takes in your home folder.")
}

// Flags are the choices that only the command line can make.
type Flags struct {
	Reveal, ForwardPorts      []string
	Mounts, PublishPorts, Env []string
	Logins                    []string
	Push, ForcePush           []string
	AcceptedRemotes           []string
	AllowHome, SkipTrust      bool
}

// readFlags takes a flag that is not defined to be unset.
func readFlags(flags *pflag.FlagSet) Flags {
	f := Flags{AllowHome: switchedOn(flags, "allow-home"), SkipTrust: switchedOn(flags, "skip-trust")}
	f.Reveal, _ = flags.GetStringArray("reveal")
	f.Mounts, _ = flags.GetStringArray("mount")
	f.PublishPorts, _ = flags.GetStringSlice("publish")
	f.Env, _ = flags.GetStringArray("env")
	f.ForwardPorts, _ = flags.GetStringSlice("forward-port")
	f.Logins, _ = flags.GetStringSlice("login")
	f.Push, _ = flags.GetStringArray("allow-push")
	f.ForcePush, _ = flags.GetStringArray("allow-force-push")
	f.AcceptedRemotes, _ = flags.GetStringArray("accept-remote")
	return f
}

// FlagChoices returns the values of those flags that take one of a few.
func FlagChoices() map[string][]string {
	choices := map[string][]string{}
	for _, s := range declared().all {
		for _, spec := range s.list("flag") {
			if values := s.list("enum"); len(values) > 0 {
				name, _, _ := strings.Cut(spec, "/")
				choices[name] = values
			}
		}
	}
	return choices
}

// SettingFlags returns the names of the flags that give a setting its value.
func SettingFlags() []string {
	names := []string{"no-sandbox", "yolo"}
	for _, s := range declared().all {
		for _, spec := range s.list("flag") {
			name, _, _ := strings.Cut(spec, "/")
			names = append(names, name)
		}
	}
	return names
}

// switchedOn reports whether a boolean flag is defined and true.
func switchedOn(flags *pflag.FlagSet, name string) bool {
	on, _ := flags.GetBool(name)
	return on
}

// flagLayer returns the settings of the flags that were given.
func flagLayer(flags *pflag.FlagSet) *layer {
	l := &layer{scope: ofFlags}
	for _, s := range declared().all {
		for _, spec := range s.list("flag") {
			name, _, _ := strings.Cut(spec, "/")
			if !flags.Changed(name) {
				continue
			}
			value := flags.Lookup(name).Value
			text := value.String()
			if list, ok := value.(pflag.SliceValue); ok {
				text = strings.Join(list.GetSlice(), ",")
			}
			l.addText(s, text, "--"+name)
		}
	}
	if switchedOn(flags, "no-sandbox") {
		l.addText(declared().byKey["sandbox"], "false", "--no-sandbox")
	}
	if switchedOn(flags, "yolo") {
		l.addText(declared().byKey["approvalMode"], "yolo", "--yolo")
	}
	return l
}
