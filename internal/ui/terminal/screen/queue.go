package screen

import (
	"slices"
	"sync/atomic"
)

// queue is the lines that wait for the work in hand, in the order in which they were typed.
type queue []queued

type queued struct {
	line string
	// steers says that the work is to make way for the line.
	steers bool
}

func (q queue) firstSteering() int {
	return slices.IndexFunc(q, func(l queued) bool { return l.steers })
}

// next takes out the line whose turn it is. A steering line overtakes the others only if the
// work has made way for it, since they wait for the end of that work. Otherwise the work
// is over, and a steering line behind another has nothing left to steer.
func (q *queue) next(madeWay bool) string {
	at := q.firstSteering()
	if at < 0 || !madeWay {
		at = 0
		for i := 1; i < len(*q); i++ {
			(*q)[i].steers = (*q)[i].steers && (*q)[i-1].steers
		}
	}
	line := (*q)[at].line
	*q = slices.Delete(*q, at, at+1)
	return line
}

// lines returns those that steer, or those that do not.
func (q queue) lines(steering bool) (lines []string) {
	for _, l := range q {
		if l.steers == steering {
			lines = append(lines, l.line)
		}
	}
	return lines
}

func (q *queue) takeAll() (lines []string) {
	for _, l := range *q {
		lines = append(lines, l.line)
	}
	*q = nil
	return lines
}

// steering is what the screen and the work in hand, on its own goroutine, tell each other.
type steering struct {
	// wanted says that a line waits to steer, and heeded that the work has been told so.
	wanted, heeded atomic.Bool
}
