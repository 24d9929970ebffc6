// Package script finds the commands that a line of bash would run, in chains,
// pipes, substitutions and the arguments of programs that run other programs.
// What it cannot tell, it says.
package script

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The limits on a line. Beyond them nothing is said of it, since padding could
// otherwise hide a command.
const (
	maxBytes    = 128 << 10
	maxCommands = 1000
	maxDepth    = 16
)

var errTooDeep = fmt.Errorf("the command nests more than %d levels deep", maxDepth)

// Script is a line taken apart.
type Script struct {
	Commands []Command
	// Compounds are the line, and its pipelines and redirected commands, as written.
	Compounds []string
}

// Command is one program with its arguments.
type Command struct {
	// Spellings are the command as written and, if that differs, with its
	// needless quotes removed.
	Spellings []string
	// Guises are other forms by which a prohibition should know it: without
	// variables in front, without the program's folder, without git's options.
	Guises []string
	// Words are the program and its arguments, without quotes. There are none if variables are set for it.
	Words []string
	// Globs means that a word may become several names of files, and MayBeOption that one of those may begin with a hyphen.
	Globs, MayBeOption bool
	// Runs means that its arguments hold another of the commands.
	Runs bool
	// Open, if set, is the start of a command whose next word is computed.
	Open string
	// Doubt, if set, says why the command may run something that cannot be seen.
	Doubt string
	// Writes means that its output is redirected into a file.
	Writes bool
	// Wrapper means that it does nothing but run another of the commands.
	Wrapper bool
}

// Parse takes a line apart. It fails only for one that exceeds the limits.
func Parse(line string) (Script, error) {
	if len(line) > maxBytes {
		return Script{}, fmt.Errorf("the command is longer than %d bytes", maxBytes)
	}
	var r reader
	r.script(line)
	if len(r.Commands) == 0 {
		r.add(Command{Spellings: []string{line}})
	}
	return r.Script, r.err
}

type reader struct {
	Script
	depth int
	err   error
}

func (r *reader) add(c Command) {
	if r.Commands = append(r.Commands, c); len(r.Commands) > maxCommands {
		r.err = fmt.Errorf("the command has more than %d parts", maxCommands)
	}
}

// nested runs read one level down.
func (r *reader) nested(read func()) {
	if r.depth++; r.depth > maxDepth {
		r.err = errTooDeep
	}
	if r.err == nil {
		read()
	}
	r.depth--
}

// script reads a whole script. Bash runs the lines before a syntax error, so
// those count.
func (r *reader) script(source string) {
	r.Compounds = append(r.Compounds, source)
	var stmts []*syntax.Stmt
	var broken error
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if broken = err; err == nil {
			stmts = append(stmts, stmt) // its here-document may be still to come
		}
	}
	for _, stmt := range stmts {
		r.walk(source, stmt)
	}
	if broken != nil && strings.Contains(broken.Error(), "nesting is deeper") { // the parser's own limit
		r.err = errTooDeep
	} else if broken != nil {
		r.add(Command{Spellings: []string{source}, Doubt: "it does not parse as bash (" + broken.Error() + ")"})
	}
}

func text(source string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(source))
	return source[min(int(node.Pos().Offset()), end):end]
}

func (r *reader) walk(source string, root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if r.err != nil {
			return false
		}
		switch n := node.(type) {
		case *syntax.Stmt:
			r.statement(source, n)
			return false
		case *syntax.CmdSubst:
			r.statements(source, n.Stmts)
			return false
		case *syntax.ProcSubst:
			r.statements(source, n.Stmts)
			return false
		case *syntax.CallExpr:
			r.call(source, n)
		default:
			if acts(node) {
				r.add(Command{Spellings: []string{text(source, node)}})
			}
		}
		return true
	})
}

// acts reports whether a piece of syntax can set variables or evaluate their
// contents, and so needs permission as a command does.
func acts(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.DeclClause, *syntax.FuncDecl, *syntax.LetClause, *syntax.TestClause, *syntax.CoprocClause,
		*syntax.ArithmCmd, *syntax.ArithmExp, *syntax.CStyleLoop, *syntax.ExtGlob:
		return true
	case *syntax.Redirect:
		return n.N != nil && strings.HasPrefix(n.N.Value, "{") // which names a variable for the descriptor
	case *syntax.WordIter:
		return n.Name.Value == strings.ToUpper(n.Name.Value) // as PATH is
	case *syntax.ParamExp:
		setting := []syntax.ParExpOperator{syntax.AssignUnset, syntax.AssignUnsetOrNull, syntax.OtherParamOps}
		return n.Excl || n.Index != nil || n.Slice != nil || n.Exp != nil && slices.Contains(setting, n.Exp.Op)
	}
	return false
}

func (r *reader) statements(source string, stmts []*syntax.Stmt) {
	r.nested(func() {
		for _, stmt := range stmts {
			r.walk(source, stmt)
		}
	})
}

func (r *reader) statement(source string, stmt *syntax.Stmt) {
	first := len(r.Commands)
	if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll) || len(stmt.Redirs) > 0 {
		r.Compounds = append(r.Compounds, text(source, stmt))
	}
	if stmt.Cmd != nil {
		r.walk(source, stmt.Cmd)
	}
	if slices.ContainsFunc(stmt.Redirs, func(to *syntax.Redirect) bool { return writes(source, to) }) {
		if len(r.Commands) == first {
			r.add(Command{Spellings: []string{text(source, stmt)}})
		}
		for i := first; i < len(r.Commands); i++ {
			r.Commands[i].Writes = true
		}
	}
	for _, redirect := range stmt.Redirs {
		r.walk(source, redirect)
	}
}

func writes(source string, redirect *syntax.Redirect) bool {
	target := readWord(source, redirect.Word)
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.DplIn:
		return false
	case syntax.RdrIn:
		return strings.HasPrefix(target.value, "/dev/tcp/") || strings.HasPrefix(target.value, "/dev/udp/")
	case syntax.DplOut:
		if strings.Trim(target.value, "0123456789-") == "" {
			return false
		}
	}
	return !slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr"}, target.value)
}

func (r *reader) call(source string, call *syntax.CallExpr) {
	var assigns, args []word
	for _, assign := range call.Assigns {
		written := text(source, assign)
		assigns = append(assigns, word{written: written, value: written})
	}
	for _, arg := range call.Args {
		args = append(args, readWord(source, arg))
	}
	r.command(assigns, args)
}
