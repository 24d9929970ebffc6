//go:build linux

package store

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"
)

var copies = flag.Int("copies", 1, "how many copies of the Go distribution BenchmarkBesideGit saves")

func timed(work func()) float64 {
	start := time.Now()
	work()
	return float64(time.Since(start)) / float64(time.Millisecond)
}

func reportMemory(b *testing.B) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MB")
	}
}

func BenchmarkBesideGit(b *testing.B) {
	for b.Loop() {
		f := newFixture(b)
		f.sh(fmt.Sprintf(`for n in $(seq %d); do cp -RL "$(go env GOROOT)" $n; done; chmod -R u+w .; sync; git init -q --bare ../git`, *copies))
		compare := func(name, change string, rounds int) {
			var ours, gits float64
			for range rounds {
				f.sh(change)
				ours += timed(func() { f.save() })
				gits += timed(func() {
					f.sh("export GIT_DIR=../git GIT_WORK_TREE=.; git add -A; git -c gc.auto=0 -c user.name=a -c user.email=a@b commit -qm x --allow-empty")
				})
			}
			b.ReportMetric(ours/float64(rounds), "ms/"+name)
			b.ReportMetric(ours/gits, "x-git/"+name)
		}
		compare("first", "", 1)
		compare("unchanged", "", 10)
		compare("one-file", "echo >> 1/src/net/http/server.go", 10)
	}
	reportMemory(b)
}

func BenchmarkGigabyteFile(b *testing.B) {
	for b.Loop() {
		f := newFixture(b)
		f.sh("truncate -s 1G large")
		if skipped := f.save().Skipped; skipped != nil {
			b.Fatal(skipped)
		}
	}
	reportMemory(b)
}

// BenchmarkThousandEdits gives the room that they take on the disk, in a project of 500 files.
func BenchmarkThousandEdits(b *testing.B) {
	for b.Loop() {
		f := newFixture(b)
		f.sh("for n in $(seq 0 499); do seq $n 2000 > $n; done")
		for i := range 1000 {
			file, err := os.OpenFile(f.dir+"/"+strconv.Itoa(i%500), os.O_APPEND|os.O_WRONLY, 0)
			f.must(err)
			fmt.Fprintln(file, i)
			f.must(file.Close())
			f.save()
		}
		f.must(f.Close())
		f.fsck()
		size, err := strconv.ParseFloat(f.sh("du -skc ../history ../records | tail -1 | cut -f1"), 64)
		f.must(err)
		b.ReportMetric(size/1024, "MB")
	}
}
