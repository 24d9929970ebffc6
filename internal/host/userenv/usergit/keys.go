package usergit

import (
	"slices"
	"strings"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/lazy"
)

// What a setting runs, it runs in the sandbox, so the danger is only in what it holds.
// Other programs keep their tokens in sections of their own, so it is git's that are listed.
var (
	sections = strings.Fields(`add advice alias am apply attr author blame branch checkout clean clone color column commit commitgraph committer
		core diff feature fetch filter format fsck gc grep help i18n index init interactive lfs log lsrefs mailinfo mailmap merge notes pack pretty protocol pull push
		rebase receive remote repack rerere reset revert sparse splitindex stash status submodule tag tar trailer transfer uploadpack url user versionsort worktree`)
	// leftOut need a key, a person at a terminal, or a part of the host that is not there.
	leftOut = strings.Fields(`commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign user.signingkey log.showsignature
		core.editor core.pager core.askpass core.sshcommand core.gitproxy core.fsmonitor core.worktree diff.external
		init.templatedir format.headers format.signaturefile remote.*.proxy lfs.url lfs.pushurl`)
	// fileKeys name a file whose content goes along.
	fileKeys = []string{"commit.template", "mailmap.file", "blame.ignorerevsfile", "diff.orderfile", "fsck.skiplist"}
)

// passes reports whether an entry goes into the sandbox as it is.
func passes(e gitdir.Entry) bool {
	section := strings.ToLower(e.Section)
	switch {
	case !slices.Contains(sections, section), slices.Contains(leftOut, e.Key()):
		return false
	case section == "user", section == "author", section == "committer":
		return slices.Contains([]string{"name", "email", "useconfigonly"}, strings.ToLower(e.Name))
	case section == "lfs" && e.Subsection != "", section == "url" && !strings.HasPrefix(e.Subsection, "http"): // there is no ssh inside
		return false
	}
	return !looksSecret(e.Subsection) && !looksSecret(e.Name+"="+e.Value)
}

var (
	login = lazy.Regexp(`(?i)://[^/\s]*@|://\S*\?|authorization|bearer\s|(token|secret|pass(word|wd|phrase)?|api[-_]?key)\w*["']?\s*[=:]\s*["']?[^\s$"']|` +
		`\s(--?(token|secret|pass\w*|key|k)\s+[^\s$-]|(-u|--user)\s*["']?[^\s:]+:|(-H|--header)\s)|` +
		`_pat=[^\s$]|\b(glpat-|xox[a-z]-|sk-[\w-]{16})|hooks\.slack\.|/webhooks?/|\bsshpass\s+-p|\b(mysql|mariadb)\w*\s.*-p[^\s$]`)
	// longWord may be a token, unless it is a part of a file's path.
	longWord = lazy.Regexp(`/?\w{20,}`)
)

// looksSecret reports whether a command or an address may hold a credential.
func looksSecret(text string) bool {
	return login().MatchString(text) || slices.ContainsFunc(longWord().FindAllString(text, -1), func(word string) bool {
		return strings.ContainsAny(word, "0123456789") && (word[0] != '/' || strings.Contains(text, "://"))
	})
}

func isFilterCommand(e gitdir.Entry) bool {
	return slices.Contains([]string{"filter.*.clean", "filter.*.smudge", "filter.*.process"}, e.Key())
}

// requireFilters has git fail where a filter's program is missing. Left to itself, it
// would go on with the unfiltered bytes.
func requireFilters(effective gitdir.Config) (added gitdir.Config) {
	var names []string
	commands := map[[2]string]string{}
	for _, e := range effective {
		if isFilterCommand(e) {
			names, commands[[2]string{e.Subsection, strings.ToLower(e.Name)}] = append(names, e.Subsection), e.Value
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		added = append(added, gitdir.Entry{Section: "filter", Subsection: name, Name: "required", Value: "true"})
		for _, direction := range []string{"clean", "smudge"} { // one that is required must have both
			if commands[[2]string{name, direction}] == "" && commands[[2]string{name, "process"}] == "" {
				added = append(added, gitdir.Entry{Section: "filter", Subsection: name, Name: direction, Value: "cat"})
			}
		}
	}
	return added
}
