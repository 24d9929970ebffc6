package words

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"iflow/internal/shared/hint"
)

// Fill puts a value in place of each placeholder in a script, quoted to suit the
// place so that it stays text. It refuses the places, such as arithmetic and
// here-documents, where quotes would not see to that.
func Fill(script, placeholder, value string) (string, error) {
	if !strings.Contains(script, placeholder) {
		return script, nil
	}
	if strings.ContainsRune(value, 0) {
		return "", errors.New("a command cannot hold a NUL character")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return "", err
	}
	quoted := "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	var out strings.Builder
	for at := 0; ; {
		before, _, found := strings.Cut(script[at:], placeholder)
		if out.WriteString(before); !found {
			return out.String(), nil
		}
		at += len(before)
		quote, ok := quoteAt(file, uint(at))
		if !ok || strings.HasSuffix(before, `\`) || strings.HasSuffix(before, "$") {
			return "", hint.Errorf("%s cannot be quoted where it stands", placeholder).Try("make it an argument of a command, or assign it to a variable")
		}
		if value != "" { // which, bare, is no word at all
			out.WriteString(quote + quoted + quote)
		}
		at += len(placeholder)
	}
}

// quoteAt returns the quote that is open at an offset, and whether that is within
// an ordinary word.
func quoteAt(file *syntax.File, offset uint) (quote string, ok bool) {
	inWord, ordinary := false, true
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil || offset < node.Pos().Offset() || offset >= node.End().Offset() {
			return true // a here-document lies beyond the end of its command
		}
		switch n := node.(type) {
		case *syntax.Lit:
			inWord = true
		case *syntax.ParamExp: // which only a placeholder that is itself one may be
			inWord, ordinary = true, ordinary && offset == n.Pos().Offset()
		case *syntax.SglQuoted:
			quote, inWord, ordinary = "'", true, ordinary && !n.Dollar
		case *syntax.DblQuoted:
			quote = `"`
		case *syntax.CmdSubst:
			quote, ordinary = "", ordinary && !n.Backquotes
		case *syntax.Redirect:
			ordinary = ordinary && !slices.Contains([]syntax.RedirOperator{syntax.Hdoc, syntax.DashHdoc, syntax.DplOut}, n.Op)
		case *syntax.Assign:
			ordinary = ordinary && n.Index == nil
		case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.CallExpr, *syntax.Word, *syntax.Subshell, *syntax.Block,
			*syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.WordIter, *syntax.CaseClause, *syntax.CaseItem:
		default:
			ordinary = false
		}
		return true
	})
	return quote, inWord && ordinary
}

// InShell returns the arguments that run a script with bash, or with sh where there is none.
func InShell(script string) []string {
	return []string{"sh", "-c", `exec "$(command -v bash || echo sh)" -c "$0"`, script}
}
