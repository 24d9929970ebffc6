package guest

import (
	"runtime"
	"sync"
)

// reserveThreads has the runtime make now the threads that it may want later. It
// keeps idle ones, and dies if it cannot make one, as when a command has forked up
// to the sandbox's limit.
func reserveThreads() {
	const maxBusy, blocked = 8, 8
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxBusy))
	var held sync.WaitGroup
	count := runtime.GOMAXPROCS(0) + blocked
	held.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		}()
	}
}
