package script

import (
	"slices"
	"strings"
)

// wrapped is what a program runs by its arguments.
type wrapped struct {
	commands [][]word
	script   string
	doubt    string
	// transparent means that the program does nothing else.
	transparent bool
	// passed counts the words at the end that it hands on as they are.
	passed int
}

// own returns the words that the program reads itself. If there were more of them, it would run another command.
func (w wrapped) own(args []word) []word { return args[:len(args)-w.passed] }

// wrapper describes a program whose arguments are options and then a command.
type wrapper struct {
	// switches and valued are the letters of its options, without and with a value.
	switches, valued string
	// operands come between the options and the command.
	operands    int
	transparent bool
}

var wrappers = map[string]wrapper{
	"builtin": {transparent: true},
	"busybox": {transparent: true},
	"chroot":  {operands: 1},
	"command": {switches: "p", transparent: true},
	"doas":    {switches: "n", valued: "u"},
	"env":     {switches: "i0v", valued: "uC", transparent: true},
	"exec":    {switches: "cl", valued: "a", transparent: true},
	"flock":   {switches: "sxnou", valued: "wE", operands: 1},
	"ionice":  {switches: "t", valued: "cn", transparent: true},
	"nice":    {switches: "0123456789", valued: "n", transparent: true},
	"nohup":   {transparent: true},
	"setsid":  {switches: "cfw"},
	"stdbuf":  {valued: "ioe", transparent: true},
	"strace":  {switches: "cfqtTv", valued: "eosp"},
	"sudo":    {switches: "AbEHknPSis", valued: "ugCDpUT"},
	"taskset": {switches: "ac", operands: 1, transparent: true},
	"time":    {switches: "apv", valued: "fo"},
	"timeout": {switches: "v", valued: "ks", operands: 1, transparent: true},
	"watch":   {switches: "bcdegptx", valued: "n"},
	"xargs":   {switches: "0rtx", valued: "adEILnPs", transparent: true},
}

var shells = []string{"sh", "bash", "dash", "ash", "ksh", "zsh", "su"}

// unwrap says what a program runs.
func unwrap(program string, args []word) wrapped {
	switch {
	case slices.Contains(shells, program):
		return unwrapShell(program, args)
	case program == "eval":
		return scriptOf(args, false)
	case program == "trap" && len(args) > 1:
		if args[0].value == "--" {
			args = args[1:]
		}
		return scriptOf(args[:1], false)
	case program == "alias" && len(args) > 0:
		return wrapped{doubt: "it gives a command another name"}
	case program == "find":
		return unwrapFind(args)
	case program == "command" && len(args) > 0 && strings.EqualFold(args[0].value, "-v"):
		return wrapped{}
	}
	w, ok := wrappers[program]
	if !ok {
		return wrapped{}
	}
	command, understood := w.skipOptions(args)
	passed := len(command)
	switch {
	case !understood:
		return wrapped{doubt: "the options of " + program + " are not understood"}
	case len(command) == 0:
		return wrapped{}
	case program == "watch":
		return scriptOf(command, false)
	case program == "xargs":
		command = append(withPlaceholder(command, xargsPlaceholder(args)), word{written: "…", value: "…", computed: true})
	}
	return wrapped{commands: [][]word{command}, transparent: w.transparent, passed: passed}
}

// skipOptions returns the command among a wrapper's arguments.
func (w wrapper) skipOptions(args []word) (command []word, understood bool) {
	for len(args) > 0 && strings.HasPrefix(args[0].value, "-") {
		option := args[0]
		if args = args[1:]; option.value == "--" {
			break
		}
		switch letters := strings.TrimLeft(option.value[1:], w.switches); {
		case option.computed, strings.HasPrefix(option.value, "--sp"): // env's --split-string holds a command
			return nil, false
		case letters == "", strings.HasPrefix(option.value, "--") && strings.Contains(option.value, "="):
		case !strings.Contains(w.valued, letters[:1]):
			return nil, false
		case len(letters) == 1:
			args = args[min(1, len(args)):]
		}
	}
	command = args[min(w.operands, len(args)):]
	return command, len(command) == 0 || !strings.HasPrefix(command[0].value, "-")
}

func scriptOf(words []word, transparent bool) wrapped {
	inner := wrapped{script: join(words, func(w word) string { return w.value }), transparent: transparent}
	if slices.ContainsFunc(words, func(w word) bool { return w.computed }) {
		inner.doubt = "the script that it runs is computed"
	}
	return inner
}

func unwrapShell(program string, args []word) wrapped {
	inline, simple := false, program != "su"
	for i := 0; i < len(args); i++ {
		switch arg := args[i].value; {
		case arg == "--version" || arg == "--help":
			return wrapped{}
		case strings.HasPrefix(arg, "--"):
			simple = false
		case strings.IndexAny(arg, "-+") == 0 && !args[i].computed:
			inline = inline || strings.Contains(arg, "c")
			simple = simple && strings.Trim(arg[1:], "ceuxo") == ""
			if strings.HasSuffix(strings.ToLower(arg), "o") {
				i++
			}
		case inline:
			return scriptOf(args[i:i+1], simple && strings.TrimSpace(arg) != "")
		case simple && !args[i].computed && !strings.HasPrefix(arg, "/dev/"):
			return wrapped{} // a file, which is a program like any other
		}
	}
	return wrapped{doubt: "the shell's script cannot be seen"}
}

func unwrapFind(args []word) (inner wrapped) {
	for i := 0; i < len(args); i++ {
		if slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i].value) {
			command := args[i+1:]
			if end := slices.IndexFunc(command, func(w word) bool { return w.value == ";" || w.value == "+" }); end >= 0 {
				command = command[:end]
			}
			inner.commands = append(inner.commands, withPlaceholder(command, "{}"))
			i += len(command)
		}
	}
	return inner
}

func xargsPlaceholder(args []word) string {
	for i, arg := range args[:len(args)-1] {
		if arg.value == "-I" {
			return args[i+1].value
		} else if joined, ok := strings.CutPrefix(arg.value, "-I"); ok {
			return joined
		}
	}
	return "{}"
}

// withPlaceholder marks as computed the words into which a program puts its input.
func withPlaceholder(words []word, placeholder string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		words[i].computed = w.computed || strings.Contains(w.value, placeholder)
	}
	return words
}
