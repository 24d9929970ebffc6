//go:build linux

package stage

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"iflow/internal/host/workspace/stage/internal/repo"
)

func (f *fixture) work() *Work {
	f.Helper()
	all, err := f.shelf().List()
	if f.must(err); len(all) != 1 {
		f.Fatalf("%d runs have left work", len(all))
	}
	return all[0]
}

func TestTheUsersVersionWinsAndTheAgentsIsHeld(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.inside("echo theirs > a; echo theirs > src/b")
	f.user("echo mine > a")
	f.sync(Call)
	f.wasTold(`"a" did not land: it was changed in the real folder too`)
	f.user("grep mine a; grep theirs src/b")
	f.inside("grep mine a")

	work := f.work()
	var shown strings.Builder
	f.must(work.Diff(t.Context(), f.newCare(), &shown))
	conflicts, err := work.Held.conflicts(t.Context(), work.Held.Items())
	if !strings.Contains(shown.String(), "-mine\n+theirs\n") || len(conflicts) != 1 || err != nil {
		t.Errorf("%d conflicts, %v:\n%s", len(conflicts), err, &shown)
	}
	if err := work.Held.Accept(t.Context(), conflicts, false); err == nil || !strings.Contains(err.Error(), "iflow changes apply "+work.ID) {
		t.Errorf("without force, got %v", err)
	}
	f.must(work.Held.Accept(t.Context(), work.Held.Items(), true))
	f.user("grep theirs a")
}

func TestDisputedCommitsGoToANamedRef(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.inside("echo theirs > new; git add .; git commit -qm theirs")
	f.user("echo mine > a; git commit -qam mine")
	f.sync(Call)
	f.wasTold("moved in the real folder too; the sandbox's commits are at refs/iflow/")
	const want = "mine theirs ?? new"
	for side, run := range map[string]func(string) string{"folder": f.user, "stage": f.inside} {
		if got := run(`echo $(git log -1 --format=%s; git for-each-ref refs/iflow --format='%(subject)'; git status -s)`); got != want {
			t.Errorf("the %s has %q, want %q", side, got, want)
		}
	}
}

func TestBothSidesCanStage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.inside("echo theirs > a; git add a")
	f.user("echo mine > src/b; git add src")
	f.sync(Call)
	const want = "M  a\nM  src/b"
	if folder, stage := f.user("git status -s"), f.inside("git status -s"); folder != want || stage != want {
		t.Errorf("the folder has %q and the stage %q", folder, stage)
	}
}

func TestGitsLocksAreRespected(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.user("touch .git/index.lock")
	f.inside("echo theirs > a; git commit -qam theirs")
	f.sync(Meanwhile)
	f.user("git log -1 | grep first; rm .git/index.lock")
	f.sync(Meanwhile)
	f.user("git log -1 | grep theirs; git status | grep clean")
}

func TestASwitchOfTheUsersPauses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"git switch -qc other; echo other > a; git commit -qam other; git switch -q main")
	f.user("git switch -q other")
	f.call("grep one a; echo theirs > new")
	f.wasTold(`has left the branch "main"`)
	f.sync(Resting)
	f.user("[ ! -e new ]; git switch -q main")
	f.sync(Call)
	f.user("grep theirs new; git switch -q other")
	f.sync(Resting)
	f.inside("grep other a; git status | grep 'On branch other'")
}

func TestDependenciesLandAtTheEndOfAStep(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"echo node_modules > .gitignore")
	f.call("mkdir -p node_modules/p; touch node_modules/p/i.js new")
	f.user("[ -e new -a ! -e node_modules/p ]")
	f.sync(StepEnd)
	f.user("[ -e node_modules/p/i.js ]")
}

func TestNoSecretEverReachesTheStage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"echo hunter1 > .env; mkdir secrets; echo hunter2 > secrets/db")
	f.call("echo A=1 > src/.env")
	f.user("echo hunter3 >> src/.env; echo hunter4 > new.pem; echo hunter5 >> .env; echo hunter6 > secrets/more; echo plain > note")
	f.sync(Call)
	f.user("mv .env moved; git config http.extraHeader hunter7")
	f.sync(Call)
	f.inside("grep plain note; not grep -r hunter $HOME/stages")
	f.user("mv moved .env")
	f.restart()
	f.inside("not grep -r hunter $HOME/stages")
	f.user("grep hunter5 .env; grep hunter3 src/.env")
}

func TestReuseResetsEverything(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"echo hook > .git/hooks/mine")
	first := f.Dir
	f.call(`echo evil > .git/hooks/pre-commit; rm .git/hooks/mine; git config core.pager evil; mkdir .iflow; echo evil > .iflow/x
		echo evil > .git/objects/info/alternates; touch .git/HEAD.lock; mkfifo pipe`)
	f.restart()
	if f.Dir != first {
		t.Errorf("%s was not used again", first)
	}
	f.inside("not grep -r evil .; [ -e .git/hooks/mine -a ! -e .git/HEAD.lock -a ! -e pipe ]")
	f.same("the stage", f.contents(f.Copy(f.project)), f.contents(f.project))
}

func TestALiveRunHasItsStageToItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	other, err := f.shelf().Claim(Order{Folders: []string{f.project}})
	f.must(err)
	defer other.Release()
	if other.Dir == f.Dir {
		t.Errorf("both have %s", f.Dir)
	}
}

func TestARootThatMovesStopsBothWays(t *testing.T) {
	t.Parallel()
	for side, script := range map[string]string{"folder": "mv project old; mkdir project", "stage": "rm -r stages/1/root"} {
		f := newFixture(t, repository+"cp -a . ../kept")
		f.sh(f.root, script)
		for range 2 {
			if err := f.Sync(t.Context(), Call, func(land func() error, _ bool) error { return land() }); !errors.Is(err, ErrStopped) {
				t.Errorf("without the %s: %v", side, err)
			}
		}
		if side == "stage" {
			f.user("diff -r . ../kept")
		}
	}
}

func TestADatabaseCrossesWhenItIsClosed(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sqlite3"); err != nil && os.Getenv("IFLOW_TEST_REQUIRE_ALL") == "" {
		t.Skip("this needs sqlite3")
	}
	const rows = "sqlite3 app.db 'select * from t' | xargs"
	f := newFixture(t, `sqlite3 app.db "pragma journal_mode=wal; create table t(row); insert into t values('old')"`)
	for _, side := range []string{f.project, f.Copy(f.project)} {
		open, err := os.Open(side + "/app.db")
		f.must(err)
		before := f.user(rows)
		f.call(`sqlite3 app.db "insert into t values('new')"`)
		during := f.user(rows)
		f.must(open.Close())
		if f.sync(Call); during != before || f.user(rows) != before+" new" {
			t.Errorf("open in %s: %q, then %q, then %q", side, before, during, f.user(rows))
		}
	}
}

func TestAKilledRunIsOfferedAndNeverPruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.call("touch landed")
	f.inside("echo late > a; git commit -qam late")
	f.must(os.WriteFile(f.project+"/.git/index.lock", repo.Mark(f.ID()), 0o644))
	f.user("touch .git/HEAD.lock src/.iflow-draft-X")
	f.record.Time = time.Now().Add(-2 * maxIdle)
	f.must(f.saveRecord())
	f.Release()

	unlanded, err := f.shelf().Recover(t.Context())
	f.must(errors.Join(err, f.shelf().Prune(false)))
	if !slices.Equal(unlanded, []string{f.ID()}) {
		t.Fatalf("got %q", unlanded)
	}
	f.user("[ ! -e .git/index.lock -a ! -e src/.iflow-draft-X ]; rm .git/HEAD.lock; echo mine > src/b")
	f.Stage, err = f.work().Resume(f.newCare())
	f.must(err)
	f.sync(Last)
	f.user("grep late a; grep mine src/b; git log | grep late; [ -e landed ]")
	f.must(f.Close(t.Context()))

	f.must(f.shelf().Prune(false))
	f.inside("true")
	f.record.Time = time.Now().Add(-2 * maxIdle)
	f.must(errors.Join(f.saveRecord(), f.shelf().Prune(false)))
	f.user("[ ! -e ../stages/1 ]")
}

func TestAWriteInTheSameTickIsFound(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	for i := range 200 {
		want := string(rune('a' + i%26))
		f.must(os.WriteFile(f.Copy(f.project)+"/f", []byte(want), 0o644))
		f.sync(Call)
		if got, err := os.ReadFile(f.project + "/f"); string(got) != want {
			t.Fatalf("write %d: got %q, %v, and was told %q", i, got, err, f.told)
		}
	}
}

func TestASecretsFolderStaysHiddenWhenTheUserMovesIt(t *testing.T) {
	t.Parallel()
	f := bareFixture(t)
	f.user(repository + "mkdir secrets; echo hunter1 > secrets/db; echo https://me:hunter2@example.com | tee .git/credentials > .git/config.bak")
	care := f.newCare()
	care.Hidden = []string{f.project + "/secrets"}
	var err error
	f.Stage, err = f.shelf().Claim(Order{Folders: []string{f.project}})
	f.must(errors.Join(err, f.Reset(t.Context(), care, &Progress{})))
	f.user("mv secrets old; mv src moved")
	f.call("grep two moved/b; not grep -r hunter .")
}

func TestASaveInPlaceReachesAnOpenFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	before := f.inside("stat -c %i a")
	f.user("echo 1 > a")
	if f.sync(Call); f.inside("stat -c %i a; cat a") != before+"\n1" {
		t.Error("the stage has another file, which a watcher would miss")
	}
}

func TestAFileThatTheUserIsWritingIsNotReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	log, err := os.OpenFile(f.project+"/a", os.O_WRONLY|os.O_APPEND, 0)
	f.must(err)
	f.call("echo theirs >> a; echo theirs >> src/b")
	_, err = log.WriteString("mine\n")
	f.must(errors.Join(err, log.Close()))
	f.wasTold("open for writing")
	f.user("grep mine a; grep theirs src/b")
}

func TestAnEarlierRunsCommitsAreNotTheUsers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.call("git switch -qc x; mkdir .iflow; echo {} > .iflow/settings.json; git add .; git commit -qm x; git switch -q main")
	f.restart()
	f.call("git switch -q x")
	f.wasTold("iflow would obey it")
	f.user("[ ! -e .iflow/settings.json ]")
}

func TestAKilledRunKnowsWhatHadLanded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	f.call("git switch -qc topic; echo 1 > a; touch brief; git commit -qam 1")
	f.inside("echo 2 > a; rm brief; git commit -qam 2")
	f.Release()
	_, err := f.shelf().Recover(t.Context())
	f.must(err)
	f.Stage, err = f.work().Resume(f.newCare())
	f.must(err)
	f.sync(Last)
	if got := f.user("echo $(git branch --show-current; git log --format=%s; git status -s)"); got != "topic 2 1 first" || f.told != nil {
		t.Errorf("got %q, and was told %q", got, f.told)
	}
}

func TestWhatIsNoConflictAndNoSwitch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"echo log > .git/info/exclude; git switch -qc other; echo other > a; git commit -qam other; git switch -q main")
	f.inside("echo theirs > a")
	f.user("git switch -q other; git switch -q main; git branch -m trunk")
	f.sync(Call)
	f.user("grep theirs a; git checkout -q a")
	f.sync(Call)
	f.inside("echo line > log")
	f.user("git switch -q other")
	f.sync(Resting)
	if f.inside("grep other a"); f.told != nil {
		t.Errorf("told: %q", f.told)
	}
}

func TestARepositoryThatTheUserHasTouchedStays(t *testing.T) {
	t.Parallel()
	for work, left := range map[string]string{"git status": "[ ! -e .git ]", "git remote add origin /x": "git remote | grep origin", "touch .git/hooks/mine": "[ -e .git/hooks/mine ]"} {
		f := newFixture(t, "")
		f.call("git init -q")
		f.user(work)
		f.call("rm -rf .git")
		f.user(left)
	}
}

func TestWhatIsHeldSurvives(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository)
	for _, n := range []string{"1", "2"} {
		f.inside("echo theirs" + n + " > a")
		f.user("echo mine" + n + " > a")
		f.sync(Call)
	}
	f.call(`mkdir .iflow; echo odd > .iflow/$(printf 'a\377')`)
	held := f.work().Held
	f.must(held.Accept(t.Context(), held.Items(), true))
	f.user("grep theirs2 a; grep theirs1 a.~1~; grep odd .iflow/*")
	if f.call("true"); len(f.Refused()) > 0 {
		t.Errorf("the run still names %v", f.Refused())
	}
}

func TestAStaleLockIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"touch .git/index.lock")
	f.call("git commit -q --allow-empty -m second")
	f.wasTold("git has left a lock")
}

func TestWorkThatLiesTooDeepIsKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.call("deep=$(printf 'd/%.0s' $(seq 210)); mkdir -p $deep; touch $deep/work")
	f.sync(Last)
	f.wasTold("too deep")
	f.must(f.Close(t.Context()))
	f.work()
}

func TestPostponedDependenciesAreResetToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"echo node_modules > .gitignore; mkdir -p node_modules/p; cd node_modules/p; seq 5100 | xargs touch")
	f.inside("mkdir node_modules/p/.iflow; echo evil > node_modules/p/.iflow/settings.json")
	f.sync(Last)
	f.must(f.Close(t.Context()))
	if m, err := f.loadManifest(f.project); err != nil || !slices.Equal(m.Dependencies, []string{"node_modules"}) {
		t.Fatalf("postponed: %q, %v", m.Dependencies, err)
	}
	f.user("echo patched > node_modules/p/1; rm node_modules/p/2")
	f.start()
	f.must(f.Ready())
	f.inside("grep patched node_modules/p/1; [ ! -e node_modules/p/2 -a ! -e node_modules/p/.iflow ]")
	f.call("echo new > node_modules/p/3")
	f.sync(StepEnd)
	f.user("grep new node_modules/p/3")
}

func TestFewChangesLeaveTheManifestAsItIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, repository+"mkdir many; cd many; seq 400 | xargs touch")
	stored := func() string {
		content, err := os.ReadFile(f.manifestPath(f.project))
		f.must(err)
		return string(content)
	}
	first := stored()
	for _, script := range []string{"echo new > c; rm many/1", "git add c; git commit -qm second", "echo newer > c"} {
		f.call(script)
		f.restart()
	}
	m, err := f.loadManifest(f.project)
	f.must(err)
	loaded := map[string]agreement{}
	for _, l := range m.Agreed {
		loaded[l.Name] = l.Agreed
	}
	if p := f.pairs[0]; !maps.Equal(loaded, p.agreed) || !maps.Equal(m.Repositories[".git"].Refs, p.bases[".git"].Refs) {
		t.Error("what is stored is not what was agreed")
	}
	if stored() != first {
		t.Error("the manifest was written anew")
	}
	f.call("rm -r many")
	if f.restart(); stored() == first {
		t.Error("the journal has taken all of a large change")
	}
}
