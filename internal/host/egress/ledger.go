package egress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"iflow/internal/host/egress/login"
	"iflow/internal/shared/hint"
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
	// The rest is for one request that a login has judged. Its Destination is a URL.
	Login  string `json:"login,omitempty"`
	Method string `json:"method,omitempty"`
	Status int    `json:"status,omitempty"`
	Unsent bool   `json:"unsent,omitempty"`
}

// Summary counts the connections of a run by destination, the commonest first.
type Summary struct {
	// Reached includes attempts that failed, whose look-ups still left the host.
	Reached []Tally `json:"reached,omitempty"`
	Refused []Tally `json:"refused,omitempty"`
	// The connections to destinations for which the lists had no room.
	MoreReached int `json:"moreReached,omitempty"`
	MoreRefused int `json:"moreRefused,omitempty"`
	// Logins are those that have judged a request.
	Logins []LoginUses `json:"logins,omitempty"`
}

// LoginUses counts the requests of one login, by their method and URL.
type LoginUses struct {
	Name        string  `json:"name"`
	Used        []Tally `json:"used,omitempty"`
	Refused     []Tally `json:"refused,omitempty"`
	MoreUsed    int     `json:"moreUsed,omitempty"`
	MoreRefused int     `json:"moreRefused,omitempty"`
	// Unsent were allowed, but never left the host.
	Unsent     []Tally `json:"unsent,omitempty"`
	MoreUnsent int     `json:"moreUnsent,omitempty"`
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
	s := Summary{Reached: l.reached.sorted(), Refused: l.refused.sorted(), MoreReached: l.reached.more, MoreRefused: l.refused.more}
	for _, name := range slices.Sorted(maps.Keys(l.logins)) {
		c := l.logins[name]
		s.Logins = append(s.Logins, LoginUses{name, c.reached.sorted(), c.refused.sorted(), c.reached.more, c.refused.more, c.unsent.sorted(), c.unsent.more})
	}
	return s
}

// ledger keeps the log and the counts.
type ledger struct {
	path string

	mu sync.Mutex
	counts
	logins map[string]*counts
	failed tallies
	err    error
}

type counts struct{ reached, refused, unsent tallies }

// record reports whether the destination is new to its list.
func (l *ledger) record(d decision, refusal *link.Refusal, err error) (first bool) {
	if d.Allowed = refusal == nil; refusal != nil {
		d.Reason, d.Remedy = refusal.Reason, refusal.Remedy
	} else if err != nil {
		d.Reason = err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.enter(d, &l.counts, d.Destination)
}

// firstFailure reports whether no connection to a destination has failed before.
func (l *ledger) firstFailure(destination string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed.count(destination, "")
}

// recordUse is record for a request.
func (l *ledger) recordUse(use login.Use) (first bool) {
	d := decision{Destination: use.URL, Allowed: use.Refusal == nil, Login: use.Login, Method: use.Method, Status: use.Status, Unsent: use.Unsent}
	if err := cmp.Or(use.Refusal, use.Failure); err != nil {
		d.Reason = hint.Inline(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logins[use.Login] == nil {
		l.logins[use.Login] = new(counts)
	}
	return l.enter(d, l.logins[use.Login], use.Method+" "+use.URL)
}

// enter needs l.mu held.
func (l *ledger) enter(d decision, c *counts, label string) (first bool) {
	if d.Version, d.Time = logVersion, time.Now().UTC(); l.path != "" {
		l.err = cmp.Or(l.err, appendLine(l.path, d))
	}
	switch {
	case d.Unsent:
		return c.unsent.count(label, "")
	case d.Allowed:
		return c.reached.count(label, "")
	}
	return c.refused.count(label, d.Remedy)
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
		if err := rotate(path); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(d), file.Close())
}

// rotate moves a full log aside. It looks again under a lock, since another run may have done
// that meanwhile, and the new log must not take the full one's place. A run that does not get
// the lock leaves the work to its holder.
func rotate(path string) error {
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if held, err := lock.TryLock(); !held {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() >= maxLog {
		return os.Rename(path, path+".1")
	}
	return nil
}

type tallies struct {
	list []Tally
	more int
}

func (t *tallies) count(label, remedy string) (first bool) {
	switch i := slices.IndexFunc(t.list, func(t Tally) bool { return t.Destination == label }); {
	case i >= 0:
		t.list[i].Count++
	case len(t.list) < maxTallies:
		t.list = append(t.list, Tally{label, 1, remedy})
		return true
	default:
		t.more++
	}
	return false
}

func (t *tallies) sorted() []Tally {
	return slices.SortedStableFunc(slices.Values(t.list), func(a, b Tally) int { return b.Count - a.Count })
}
