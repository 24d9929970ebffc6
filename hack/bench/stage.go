//go:build linux

package main

import (
	"os"
	"path/filepath"
)

// stages holds a staged workspace against a direct one, in the large project.
func (b *bench) stages() error {
	direct, staged := b.native, b.native
	staged.args = append([]string{"--workspace=staged"}, direct.args...)
	known, err := race(b.rounds, b.counting(staged, b.large, 1), b.counting(direct, b.large, 1))
	if err != nil {
		return err
	}
	printRatio("Staged: one-call task, large project", known[0].time(), "direct", known[1].time())
	calls, err := race((b.rounds+2)/3, b.counting(staged, b.large, further), b.counting(direct, b.large, further))
	if err != nil {
		return err
	}
	printRatio("Staged: each further call there", calls[0].gap(), "direct", calls[1].gap())

	copied := filepath.Join(b.scratch, "copied")
	afresh := func(try trial) trial {
		return func() (outcome, error) {
			if _, err := b.running(b.scratch, "sh", "-c", `rm -rf "$0" "$1"; sync`, b.home(direct), copied)(); err != nil {
				return outcome{}, err
			}
			return try()
		}
	}
	defer os.RemoveAll(copied)
	first, err := race((b.rounds+2)/3, afresh(b.counting(staged, b.large, 1)), afresh(b.counting(direct, b.large, 1)), afresh(b.running(b.large, "cp", "-a", ".", copied)))
	if err != nil {
		return err
	}
	printRatio("Staged: the first use there", first[0].time(), "direct's first use, plus `cp -a`", first[1].time()+first[2].time())

	installed, err := b.project("installed", `echo node_modules > .gitignore
		for package in $(seq 5000); do mkdir -p node_modules/$package/lib; (cd node_modules/$package/lib; for n in $(seq 20); do echo $n > $n.js; done); done`)
	if err != nil {
		return err
	}
	starts, err := race(b.rounds, b.starting(staged, installed), b.starting(staged, b.small))
	if err == nil {
		printRatio("Staged: until the first request, with 100,000 dependency files", starts[0].time(), "with none", starts[1].time())
	}
	return err
}

// starting times a task until the model first hears of it.
func (b *bench) starting(a agent, project string) trial {
	return func() (outcome, error) {
		o, err := b.count(a, project, 1)
		if err == nil {
			o.time = o.model.arrivals[0].Sub(o.began)
		}
		return o, err
	}
}
