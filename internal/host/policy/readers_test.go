package policy

import "testing"

var seated = Policy{Interactive: true, Sandboxed: true}

func TestReadersNeedNoApproval(t *testing.T) {
	expectLines(t, seated, Allow, "ls", "ls -la *.go", "cd src && cat a | sort -u | uniq -c | head", "rg -n 'a|b' src 2>/dev/null", "find . -name '*.go' -type f",
		"sed -n '10,20p' a", "git --no-pager log -3", "git branch -a", "git stash list", "git diff --stat -- src/*.go", "timeout 5 git status")
	expectLines(t, seated, Ask, "ls > f", "ls; rm f", "ls $(rm f)", "cat <(rm f)", "PATH=. ls", "./ls", "'git status'", "git -c core.pager=x log",
		"git diff --outp=f", "git diff *", "git log --ext-diff", "git stash", "git stash drop", "git branch -D main", "git branch new", "git tag v1", "git grep -Ovi a",
		"find . -delete", "find . -exec ls ;", "find . -fprint f", "find *", "rg --pre ./x a", "sort -o f a", "sort -uo f a", "sort --out=f a", "sort *",
		"uniq a b", "uniq a*", "sed -i s/a/b/ f", "sed -n 'w f' a", "sed -n 1p -i f", "tree -o f", "ls | xargs rm", "cat < /dev/tcp/a/1")
}

func TestAReaderCannotBeMadeToRunAProjectsFile(t *testing.T) {
	expectLines(t, seated, Allow, "timeout 5 ls *.go", "bash -c 'ls *.go'", "echo a 2>/dev/null; ls", `timeout "$T" ls`)
	// The names of files would become the command, and the number of a descriptor the PATH.
	expectLines(t, seated, Ask, "timeout * ls", "env -u * ls", "bash -c 'ls '*", "eval ls *", "for t in '5 rm'; do timeout $t ls; done", `timeout "$@" ls`,
		"timeout {5,rm} ls", "echo {PATH}>/dev/null; ls")
}

func TestAReaderIsNoWayAroundARuleOnEdits(t *testing.T) {
	p := listed(t, seated, Exclude, "write_file(notes/*)")
	p.Mode = AutoEdit
	expectLines(t, p, Allow, "echo a")
	expectLines(t, p, Ask, "echo a > notes/a")
	p.AutoAccept = new(true)
	expectLines(t, p, Allow, "echo a > b")
}

func TestWhatTheUserHasSaidBeatsTheReaders(t *testing.T) {
	off := seated
	off.AutoAccept = new(false)
	for _, p := range []Policy{off, {Interactive: true}, listed(t, seated, Confirm, "ShellTool(cat)"), listed(t, seated, Exclude, "read_file(notes/*)")} {
		expectLines(t, p, Ask, "cat a")
	}
	expectLines(t, listed(t, seated, Exclude, "ShellTool(cat)"), Deny, "cat a")
	expectLines(t, Policy{Mode: AutoEdit, Sandboxed: true}, Ask, "cat a")
}

func TestHowFarAnAnswerReaches(t *testing.T) {
	const exact = "this exact command"
	for line, want := range map[string]string{
		"go test ./... -run $NAME": "go test *", "pytest -x": "pytest *", "npm run build -- -w": "npm run build *", "./gradlew test": "./gradlew test *",
		"python3 -m pytest a": "python3 -m pytest *", "go vet . && go test . && go test -v . | head": "go vet *, go test *", "make all; rm f": "make all *, the rest exactly as it is",
		"rm -rf build": exact, "python3.12 a.py": exact, "bash a.sh": exact, "git -C a push": exact, "A=1 go test": exact, "make": exact,
		"uv run python a.py": exact, "npm run": exact, "sed -i s/a/b/ f": exact, "sort -o f": exact, "npx -y a": exact,
		"npx tsc -b": "npx tsc *", "npx node a.js": exact, "uvx python a.py": exact, "deno eval 1": exact, "git rm a": exact, "tsx a.ts": exact,
		"pipenv run pytest -x": "pipenv run pytest *", "conda run -n a pytest": exact, "mise exec -- go test": exact,
	} {
		approval := seated.Approval(command(line))
		if approval == nil {
			t.Errorf("%s: no answer lasts", line)
		} else if got := Reach(command(line), approval.Rules); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	p := seated.With(seated.Approval(command("go test ./a")).Rules...)
	expectLines(t, p, Allow, "go test", "go test -v ./b")
	expectLines(t, p, Ask, "go run .", "go testify", "go test; rm f", "go test > f", "A=1 go test")
}

func TestAnAnswerNeverWidensToWhatDestroys(t *testing.T) {
	for approved, worse := range map[string]string{
		"git push": "git push --force", "git push origin main": "git push origin main --force", "/usr/bin/git push a b": "/usr/bin/git push a +b",
		"git reset a.go": "git reset --hard", "git checkout main": "git checkout .", "git clean -n": "git clean -fdx", "git branch new": "git branch -D main",
		"git stash drop 3": "git stash drop 0", "docker volume ls": "docker volume prune", "docker compose down": "docker compose down -v",
		"kubectl delete pod a": "kubectl delete namespace b", "terraform apply": "terraform apply -destroy", "gh api user": "gh api -X DELETE repos/a/b",
		"aws s3 ls": "aws s3 rb s3://a",
	} {
		p := seated.With(seated.Approval(command(approved)).Rules...)
		expectLines(t, p, Allow, approved)
		expectLines(t, p, Ask, worse)
	}
	for approved, alike := range map[string]string{"git add a": "git add b", "git commit -m a": "git commit -m b", "docker build .": "docker build a", "make clean": "make clean all"} {
		expectLines(t, seated.With(seated.Approval(command(approved)).Rules...), Allow, alike)
	}
}
