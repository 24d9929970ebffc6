package stage

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// databases makes a database and its journals cross together. It returns the names
// that wait, since a process has theirs open.
func (p *pair) databases(r *round) (waiting map[string]bool) {
	waiting, seen := map[string]bool{}, map[string]bool{}
	opened := sync.OnceValue(disk.OpenFiles)
	for _, name := range keys(p.pending) {
		database, _ := disk.DatabaseOf(name)
		if seen[database] || !isDatabase(p.folder, database) && !isDatabase(p.stage, database) {
			continue
		}
		seen[database] = true
		var unit []string
		var users, agents bool
		for _, ending := range slices.Concat([]string{""}, disk.Journals) {
			inFolder, inStage := p.sides(database + ending)
			unit = append(unit, database+ending)
			if ending != "-shm" {
				users, agents = users || inFolder, agents || inStage
			}
		}
		// Under most providers, /proc shows the sandbox's files at the folder's path.
		user := opened().User(p.folder.Abs(database)) + opened().User(p.stage.Abs(database))
		for _, name := range unit {
			_, inStage := p.sides(name)
			switch {
			case user != "" && r.Moment == Last && r.lands && inStage:
				p.strand(name, "the database is open in "+user)
				fallthrough
			case user != "":
				if name == database && agents && r.lands && r.Moment == StepEnd {
					p.care.Tell(fmt.Sprintf("%q lands once the database is closed", p.Short(p.folder.Abs(name))))
				}
				waiting[name] = true
			case users && agents && (p.folder.At(name).Kind != tree.Absent || p.stage.At(name).Kind != tree.Absent):
				p.forget(name)
			}
		}
	}
	return waiting
}

func isDatabase(t *tree.Tree, name string) bool {
	const leastPage = 512
	if e := t.At(name); e.Kind != tree.File || e.Size == 0 || e.Size%leastPage != 0 {
		return false
	}
	file, err := t.Root().OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16)) // then it is not one
	return disk.IsDatabase(start)
}
