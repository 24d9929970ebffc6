//go:build linux

package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestGitHasTheUsersConfiguration(t *testing.T) {
	each(t, []target{local.asUser(), docker}, func(t *testing.T, w *world) {
		w.setenv("GIT_CONFIG_SYSTEM="+w.write(w.root+"/gitconfig", "[core]\n\tautocrlf = input\n[pull]\n\trebase\n"),
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=merge.conflictStyle", "GIT_CONFIG_VALUE_0=diff3")
		w.write(w.home+"/.gitconfig", `[user]
			name = Test
			email = home@example.invalid
			[includeIf "gitdir:`+w.root+`/"]
			path = work
			[includeIf "gitdir:~/"]
			path = other
			[includeIf "onbranch:release/"]
			path = other
			[alias]
			who = "!echo \"$(git config user.email); #1\""
			[core]
			hooksPath = ~/hooks
			excludesFile = ~/ignore
			[commit]
			template = ~/template`)
		w.write(w.home+"/work", "[user]\n\temail = work@example.invalid\n")
		w.write(w.home+"/other", "[user]\n\temail = other@example.invalid\n")
		w.write(w.home+"/ignore", "*.log\n")
		w.write(w.home+"/template", "the template\n")
		w.write(w.home+"/.config/git/attributes", "*.dat binary\n")
		w.write(w.home+"/dotfiles/sign-off", "#!/bin/sh\necho 'the hook' >> \"$1\"\n")
		w.host("mkdir ~/hooks && chmod +x ~/dotfiles/sign-off && ln -s ../dotfiles/sign-off ~/hooks/commit-msg")

		const work = `set -e; git config --bool pull.rebase; git config merge.conflictstyle; git who
			printf 'a\r\n' | tee a.txt a.dat > a.log; git add -A; GIT_EDITOR="sed -i 1s/$/,edited/" git commit -q; git ls-files --eol; git log -1 --format='%ae %B'
			git switch -qc release/1; git who; git switch -q main; git update-ref -d refs/heads/release/1; git reset -q --hard HEAD~`
		w.host("git branch -M main")
		outside := w.host(work)
		inside := w.inside(work).exits(0).
			prints(`^work@example.invalid the template,edited\n+the hook`).prints("^other@example.invalid; #1").prints(`^i/lf .*a.txt`).never("a.log\n")
		if got := strings.TrimSpace(inside.stdout); got != outside {
			t.Errorf("inside:\n%s\noutside:\n%s", got, outside)
		}
	})
}

func TestGitFiltersFailClosed(t *testing.T) {
	each(t, []target{local.asUser(), docker}, func(t *testing.T, w *world) {
		needProgram(t, "git-lfs")
		w.host(`git lfs install && git config --global --unset filter.lfs.required && git lfs track '*.bin' && echo one > big.bin && git add -A && git commit -qm lfs`)
		r := w.inside("echo two > big.bin && git commit -qam two")
		if w.runsImages() { // the tests' image has no git-lfs
			r.fails().says("filter 'lfs' failed|git-lfs.*not found")
			w.host("git checkout -q big.bin")
		} else {
			r.exits(0).never("quarantined")
		}
		if blob := w.host("git cat-file -p HEAD:big.bin; git lfs fsck"); !strings.HasPrefix(blob, "version https://git-lfs") {
			t.Errorf("the commit has %q", blob)
		}

		w.host(`rm .git/hooks/post-*; git config --global filter.upper.clean 'tr a-z A-Z'; git config filter.mine.clean ~/absent; git config filter.mine.required false
			printf '*.up filter=upper\n*.mine filter=mine\n' > .gitattributes; git commit -qam filters`)
		w.inside("echo text > a.up && git add a.up && rm a.up && git checkout a.up && cat a.up").exits(0).prints("^TEXT")
		w.inside("echo text > a.mine && git add a.mine").fails().says("clean filter 'mine' failed")
	})
}

func TestCommitsAreSignedOutside(t *testing.T) {
	for _, scope := range []string{"--global", "--local"} {
		t.Run(scope[2:], func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				w.inside("git commit -q --allow-empty -m plain").exits(0).never("signed")
				w.host(needProgram(t, "ssh-keygen") + ` -q -t ed25519 -N '' -f ~/key && git config --global gpg.format ssh && git config --global user.signingKey ~/key &&
					git config ` + scope + ` commit.gpgSign true`)
				w.inside("git status").exits(0).never("signed")
				r := w.inside("for n in 1 2; do echo $n > file; git add file; git commit -qm $n; done").exits(0).says(`the new commits on "main" are not signed`)
				w.host(regexp.MustCompile(`git rebase .*`).FindString(r.stderr))
				if signed := w.host("git log --pretty=raw | grep -c ^gpgsig"); signed != "2" {
					t.Errorf("%s commits are signed", signed)
				}
			})
		})
	}
}

func TestBorrowedObjectsAreNamed(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("git clone -q . ../origin && cd .. && git clone -q --shared origin borrower")
		w.project = w.root + "/borrower"
		w.inside("git log").fails().says(`own files name ".*origin/.git/objects", which the sandbox cannot see\nhint: `)
		w.setenv("SANDBOX_MOUNTS=" + w.root + "/origin/.git/objects")
		w.inside("git log").exits(0).prints("first").never("warning")
	})
}
