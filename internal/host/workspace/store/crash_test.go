//go:build unix

package store

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

var kills = flag.Int("kills", 20, "how often TestKills kills")

// churn changes, saves, restores and prunes until it is killed. Each checkpoint's
// label is what all the files then held.
func churn(t *testing.T, root string) {
	options := optionsIn(root)
	options.MaxBytes = 8 << 10
	f := &fixture{TB: t, Store: New(options), root: root, dir: options.Folders[0]}
	fmt.Println("ready")
	for {
		var saved [2]Checkpoint
		for i := range saved {
			label := strconv.Itoa(rand.Int())
			for n := range 8 {
				f.must(os.WriteFile(fmt.Sprint(f.dir, "/", n), []byte(label), 0o644))
			}
			var err error
			saved[i], err = f.Create(t.Context(), Note{Tool: Manual, Subject: label})
			f.must(err)
		}
		f.restore(saved[0], Scope{})
		_, err := f.Prune(t.Context())
		f.must(err)
	}
}

func TestKills(t *testing.T) {
	if root := os.Getenv("IFLOW_TEST_CHURN"); root != "" {
		churn(t, root)
	}
	t.Parallel()
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	f.save()
	for range *kills {
		cmd := exec.Command(os.Args[0], "-test.run=^TestKills$")
		cmd.Env = append(os.Environ(), "IFLOW_TEST_CHURN="+f.root)
		out, err := cmd.StdoutPipe()
		f.must(err)
		f.must(cmd.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		f.must(err)
		time.Sleep(time.Duration(random.IntN(80_000)) * time.Microsecond)
		f.must(cmd.Process.Kill())
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			t.Fatal("the writer failed by itself")
		}
		f.fsck()

		list, err := f.List()
		f.must(err)
		var commits string
		for _, c := range list {
			commits += " " + c.Commit
		}
		f.sh("git -C ../history rev-list --objects --quiet" + commits)
		if f.Unfinished() == "" {
			continue
		}
		target, err := f.Find(list[0].Subject)
		f.must(err)
		if f.restore(target, Scope{}); f.sh("for n in $(ls -A); do cat $n; echo; done | uniq") != target.Subject {
			t.Fatalf("an interrupted restore was not finished:\n%s", f.dump(f.dir))
		}
	}
}

func TestTwoRunsShareAStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	options := optionsIn(f.root)
	options.MaxAge = time.Nanosecond
	other := &fixture{TB: t, Store: New(options)}
	f.sh("mkdir d; echo old > d/a; sleep 0.1")
	f.save()
	f.sh("mv d ..")
	other.save()
	if pruned, err := other.Prune(t.Context()); err != nil || pruned.Removed != 1 {
		t.Fatalf("pruned %+v, %v", pruned, err)
	}
	f.sh("mv ../d .") // with a stamp that the first run knows, and content that has gone
	c := f.save()
	f.sh("rm -r d")
	f.restore(c, Scope{})
	f.sh("grep old d/a")
	f.fsck()
}
