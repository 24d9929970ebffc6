package repo

import (
	"errors"
	"regexp"

	"iflow/internal/host/workspace/stage/internal/tree"
	"iflow/internal/shared/lazy"
)

var (
	todo     = whole(`(rebase-merge/git-rebase-todo|sequencer/todo)(\.backup)?`)
	execLine = lazy.Regexp(`(?m)^[ \t\r]*(x|exec)\b.*\n?`)

	// limited are the files that could lead git to a program or a path, and all that they may say.
	limited = []struct{ name, content func() *regexp.Regexp }{
		{whole(`commondir`), whole(`\.\./\.\.\n?`)},
		{whole(`rebase-merge/strategy`), whole(`(ort|recursive|resolve|ours|subtree)\n?`)},
		{whole(`rebase-apply/apply-opt|BISECT_NAMES`), whole(`\s*`)},
		{whole(`sequencer/opts`), whole(`(\[options\]\n|\t[a-z-]+ = (true|false|\d+)\n)*`)},
	}
)

// Disarm returns a change of class [Inert] as it may land, and whether a rebase's commands were taken out.
func Disarm(at Place, c tree.Change) (_ tree.Change, cut bool, err error) {
	if c.Kind == tree.Absent {
		return c, false, nil
	} else if c.Kind != tree.File {
		return c, false, errors.New("git would not have put a link there")
	}
	if todo().MatchString(at.Own()) {
		text, err := c.Bytes(maxText)
		return c.With(execLine().ReplaceAll(text, nil)), execLine().Match(text), err
	}
	for _, limit := range limited {
		if limit.name().MatchString(at.Own()) {
			text, err := c.Bytes(maxText)
			if err == nil && !limit.content().Match(text) {
				err = errors.New("it could lead git to a program, or out of the repository")
			}
			return c.With(text), false, err
		}
	}
	return c, false, nil
}
