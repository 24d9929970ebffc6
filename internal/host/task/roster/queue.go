package roster

import (
	"crypto/rand"
	"path/filepath"

	"iflow/internal/host/project/lease"
)

// Queue stands for a batch that is running. The tasks that have its ID as their
// [Entry.Queue] are queued for as long as it is open, and its process lives.
type Queue struct {
	ID    string
	lease *lease.Lease
}

func (r Roster) queues() string { return filepath.Join(r.dir, ".queues") }

func (r Roster) queuePath(id string) string { return lease.LockPath(r.queues(), filepath.Base(id)) }

// OpenQueue begins one, and sweeps up after those that were killed. The caller must close it.
func (r Roster) OpenQueue() (q *Queue, err error) {
	abandoned, _ := lease.Abandoned(r.queues())
	for _, l := range abandoned {
		_ = l.Release() // or the next batch does
	}
	q = &Queue{ID: rand.Text()[:10]}
	q.lease, err = lease.Take(r.queues(), q.ID)
	return q, err
}

// Close leaves the tasks that still wait in it as they were before.
func (q *Queue) Close() {
	_ = q.lease.Release() // its lock ends in any case
}
