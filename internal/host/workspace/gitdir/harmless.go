package gitdir

import (
	"slices"
	"strings"

	"iflow/internal/shared/lazy"
)

// harmlessKeys are those that ordinary work sets and that cannot make git run a
// program or read another file. Git gains such keys with every release, so it
// is the harmless ones that are listed.
var harmlessKeys = []string{
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
	"core.ignorecase", "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol",
	"core.sparsecheckout", "core.sparsecheckoutcone", "core.quotepath", "index.sparse",
	"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
	"user.name", "user.email", "init.defaultbranch", "commit.gpgsign", "tag.gpgsign",
	"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "gc.auto", "lfs.repositoryformatversion",
	"remote.*.fetch", "remote.*.tagopt", "remote.*.promisor", "remote.*.partialclonefilter",
	"branch.*.merge", "branch.*.rebase", "branch.*.description", "submodule.active", "submodule.*.active",
}

// remoteKeys hold an address, which is harmless unless it names a helper program.
var (
	remoteKeys   = []string{"remote.*.url", "remote.*.pushurl", "submodule.*.url", "branch.*.remote", "branch.*.pushremote"}
	plainAddress = lazy.Regexp(`^((https?|ssh|git|file)://)?[\w/.~][^:]*(:[^:/][^:]*|:/[^:/][^:]*)?$`)
)

// Harmless reports whether the entry is known not to make git run a program.
func (e Entry) Harmless() bool {
	if strings.ContainsAny(e.Subsection+e.Value, "\"\\\n\r\x00") {
		return false
	}
	if slices.Contains(remoteKeys, e.Key()) {
		return plainAddress().MatchString(e.Value)
	}
	return slices.Contains(harmlessKeys, e.Key())
}
