//go:build linux && slow

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestSlowEachTaskFailsUntouchedAndPassesSolved(t *testing.T) {
	e := newEvaluation(t)
	for _, task := range allTasks(t) {
		t.Run(task.name, func(t *testing.T) {
			needProgram(t, task.program())
			for _, want := range []bool{false, true} {
				files := task.files
				if want {
					files = slices.Concat(files, task.solution)
				}
				if err := e.project.Fill(files); err != nil {
					t.Fatal(err)
				}
				var log strings.Builder
				e.log = &log
				if got, err := e.grade(t.Context(), task); got != want || err != nil {
					t.Errorf("solved is %v, want %v; error %v\n%s", got, want, err, &log)
				}
			}
		})
	}
}
