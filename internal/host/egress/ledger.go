package egress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"iflow/internal/shared/link"
)

const (
	logVersion = 1
	// maxLog is the size at which the log takes the place of the one before it.
	maxLog = 4 << 20
	// maxTallies bounds each list of a [Summary].
	maxTallies = 200
)

// decision is one line of the log.
type decision struct {
	Version     int       `json:"version"`
	Time        time.Time `json:"time"`
	Destination string    `json:"destination"`
	Allowed     bool      `json:"allowed"`
	Rule        string    `json:"rule,omitempty"`
	Source      string    `json:"source,omitempty"`
	Address     string    `json:"address,omitempty"`
	Proxy       string    `json:"proxy,omitempty"`
	// Reason is why it was refused, or why an allowed connection failed.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// Summary counts the connections of a run by destination, the commonest first.
type Summary struct {
	// Reached includes attempts that failed, whose look-ups still left the host.
	Reached []Tally `json:"reached,omitempty"`
	Refused []Tally `json:"refused,omitempty"`
	// The connections to destinations for which the lists had no room.
	MoreReached int `json:"moreReached,omitempty"`
	MoreRefused int `json:"moreRefused,omitempty"`
}

// Tally is one destination of a [Summary].
type Tally struct {
	Destination string `json:"destination"`
	Count       int    `json:"count"`
	// Remedy is the flag that lifts a refusal.
	Remedy string `json:"remedy,omitempty"`
}

// Summary returns the counts so far.
func (g *Gate) Summary() Summary {
	l := &g.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	return Summary{l.reached.sorted(), l.refused.sorted(), l.reached.more, l.refused.more}
}

// ledger keeps the log and the counts.
type ledger struct {
	path string

	mu               sync.Mutex
	reached, refused tallies
	err              error
}

// record reports whether the destination is new to its list.
func (l *ledger) record(d decision, refusal *link.Refusal, err error) (first bool) {
	d.Version, d.Time, d.Allowed = logVersion, time.Now().UTC(), refusal == nil
	list := &l.reached
	if refusal != nil {
		list, d.Reason, d.Remedy = &l.refused, refusal.Reason, refusal.Remedy
	} else if err != nil {
		d.Reason = err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.path != "" {
		l.err = cmp.Or(l.err, appendLine(l.path, d))
	}
	return list.count(d)
}

func (l *ledger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return fmt.Errorf("the network log is incomplete: %w", l.err)
	}
	return nil
}

// appendLine keeps nothing open, so that several runs can share a log.
func appendLine(path string, d decision) error {
	if info, err := os.Stat(path); err != nil {
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // OpenFile tells
	} else if info.Size() >= maxLog {
		if err := os.Rename(path, path+".1"); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(d), file.Close())
}

type tallies struct {
	list []Tally
	more int
}

func (t *tallies) count(d decision) (first bool) {
	switch i := slices.IndexFunc(t.list, func(t Tally) bool { return t.Destination == d.Destination }); {
	case i >= 0:
		t.list[i].Count++
	case len(t.list) < maxTallies:
		t.list = append(t.list, Tally{d.Destination, 1, d.Remedy})
		return true
	default:
		t.more++
	}
	return false
}

func (t *tallies) sorted() []Tally {
	return slices.SortedStableFunc(slices.Values(t.list), func(a, b Tally) int { return b.Count - a.Count })
}
