#!/bin/sh
# This stands before git in a sandbox that can write to only a part of a repository. Where git
# cannot replace a file, it goes on with the rest, and moves the branch all the same. So the
# commands that would come to that are refused before they start. It catches mistakes; the
# boundary is the mount.

PATH=$(printf %s ":$PATH:" | sed 's|:[^:]*/iflow/guard:|:|g; s/^://; s/:$//')

# files runs diff or log for the files that cannot be written.
files() {
	verb=$1
	shift
	git "$verb" --name-only --no-renames --no-ext-diff --no-relative --format= "$@" @WRITABLE@
}

# tracked prints those that some pathspecs name. Where all share a folder, git misreads the
# exclusions, so one more is added that matches nothing.
tracked() {
	git ls-files --full-name -- "$@" :/.git @WRITABLE@
}

# commit prints the id of what a word names, as switch would take it.
commit() {
	[ "$1" = - ] && set -- '@{-1}'
	git rev-parse -q --verify "$1^{commit}" || git for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$1" | grep .
}

has() {
	for option; do
		case " $options " in *" $option "*) return 0 ;; esac
	done
	return 1
}

# rewritten prints the files that a command would have to write and cannot.
rewritten() {
	while [ $# -gt 0 ]; do
		case $1 in
		-C) cd "${2:-.}" && shift || return ;;
		-c | --git-dir | --work-tree | --namespace) shift ;;
		-*) ;;
		*) break ;;
		esac
		shift
	done
	[ $# -gt 0 ] || return
	case $1 in status | diff | log | show | rev-parse | ls-files | add | commit | config) return ;; esac
	[ "$(git rev-parse --show-toplevel)" = @ROOT@ ] || return
	if alias=$(git config "alias.$1"); then
		shift
		set -f
		set -- ${alias#!git } "$@"
	fi
	action=$1 options='' commits='' named='' ended=''
	shift
	case $action/$1 in stash/[a-z]* | bisect/*) action="$action $1" && shift ;; esac

	[ "$action" = pull ] && sources=$(for word; do case $word in -*) ;; *) echo "$word" ;; esac done)

	# Sort the words. Those that are neither options nor commits are left in "$@".
	for word; do
		shift
		case $ended/$named/$word in
		yes/*) set -- "$@" "$word" ;;
		/yes/*) named='' ;;
		//--) ended=yes ;;
		//-[bBcC] | //--orphan | //--message | //-X | //-x | //--exec) named=yes ;;
		//--source=* | //--onto=*) commits="$commits $(commit "${word#*=}")" ;;
		//-?*) options="$options $word" ;;
		*) if id=$(commit "$word"); then commits="$commits $id"; else set -- "$@" "$word"; fi ;;
		esac
		case $action/$word in stash*/-m | merge/-m | cherry-pick/-m | revert/-m) named=yes ;; esac
	done

	has --abort --skip && action=abort
	has --continue --quit && return
	case $action in
	switch | checkout | restore)
		if [ $action = restore ] && has --staged -S && ! has --worktree -W; then
			return
		elif [ $# -gt 0 ]; then
			files diff $commits -- "$@"
		elif has -f --force --discard-changes; then
			files diff ${commits:-HEAD} -- :/
		else
			files diff HEAD ${commits:-HEAD} -- :/
		fi
		;;
	rm | mv) has --cached -n --dry-run || tracked "$@" ;;
	read-tree) has -u -mu -um && files diff HEAD $commits -- :/ ;;
	am | apply)
		has --cached --check --stat --numstat || [ $# = 0 ] && return
		git apply --numstat "$@" | cut -f 3 | while read -r name; do tracked ":(top,literal)$name"; done
		;;
	reset)
		has --hard && files diff ${commits:-HEAD} -- :/
		has --merge --keep && files diff HEAD ${commits:-HEAD} -- :/
		;;
	merge) for id in ${commits:-@{u\}}; do files diff "HEAD...$id" -- :/; done ;;
	pull | rebase | 'bisect start' | 'bisect good' | 'bisect bad')
		[ "$action" = pull ] || files diff HEAD -- :/
		has --root && files log HEAD -- :/
		[ "$action" = pull ] && git fetch -q $sources && commits=FETCH_HEAD
		for id in ${commits:-@{u\}}; do
			if [ "$action" = pull ] && ! has --rebase -r && [ "$(git config pull.rebase)" != true ]; then
				files diff "HEAD...$id" -- :/
			else
				files log "HEAD...$id" -- :/
			fi
		done
		;;
	cherry-pick | revert) files log --no-walk $commits "$@" -- :/ ;;
	stash | 'stash push' | 'stash save')
		[ $# -gt 0 ] && [ "$action" != 'stash save' ] || set -- :/
		files diff HEAD -- "$@"
		has -u --include-untracked -a --all && git ls-files --others --exclude-standard --full-name -- "$@" @WRITABLE@
		;;
	'stash pop' | 'stash apply' | 'stash branch') for id in ${commits:-stash}; do files diff "$id^" "$id" -- :/; done ;;
	abort)
		files diff HEAD -- :/
		began=$(git rev-parse --git-path rebase-merge/orig-head)
		[ -f "$began" ] && files diff HEAD "$(cat "$began")" -- :/
		;;
	esac
}

outside=$(rewritten "$@" 2>/dev/null </dev/null | grep . | sort -u | head -n 5)
if [ -n "$outside" ]; then
	echo "git was not run: it would have to rewrite files outside the workspace, which are read-only:" >&2
	echo "$outside" | sed 's/^/  /' >&2
	echo "hint: name only the workspace's paths, or have the user run it or start iflow at the top of the repository" >&2
	exit 128
fi
exec git "$@"
