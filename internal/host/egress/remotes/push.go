package remotes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// advertise begins a push with the refs as they now are on the remote.
func advertise(ctx context.Context, w http.ResponseWriter, m *mirror) error {
	var tips map[string]string
	err := m.use(ctx, func() (err error) {
		tips, err = m.refresh(ctx)
		return err
	})
	if err == nil {
		writeAdvertisement(w, receivePack, pushOffer(tips, m.format))
	}
	return err
}

// maxPack bounds what one push may send.
const maxPack = 1 << 30

// transfer is one request to push, on its way from the sandbox to the remote.
type transfer struct {
	*endpoint
	allowed permissions
	// pending are the updates that have not ended, and failures says why each of the others has.
	pending  []update
	failures map[string]error
	// forced has the refs that would lose commits.
	forced  map[string]bool
	message string
	// answered is set once the host's git has a verdict on any update from talking to the remote.
	answered bool
	// recorded has those that are in the report.
	recorded map[string]*Push
}

// receive takes a push from the sandbox, and answers with what has become of it. It reports whether
// none of its updates has got to the remote. After an error, nothing has been written or pushed.
func (a *Access) receive(w http.ResponseWriter, r *http.Request, e *endpoint) (unsent bool, err error) {
	request, err := readPush(r.Body, e.mirror.format)
	if err != nil {
		return false, err
	}
	t := &transfer{endpoint: e, allowed: a.permissions.at(e), pending: slices.Clone(request.updates),
		failures: map[string]error{}, forced: map[string]bool{}, recorded: map[string]*Push{}}
	t.sift(t.allowed.judge)
	if len(t.pending) > 0 {
		err := e.mirror.use(r.Context(), func() error {
			if err := t.check(r.Context(), r.Body); err != nil || len(t.pending) == 0 {
				return err
			}
			for _, u := range t.pending { // for a run that ends before the push does
				a.record(t, u, errUnconfirmed)
			}
			t.send(a.alive) // a sandbox that hangs up must not hide the outcome
			return nil
		})
		t.sift(func(update) error { return err })
	}
	reasons := map[string]string{}
	unsent = len(request.updates) > 0 && !t.answered // before a large push, git sends an empty one
	for _, u := range request.updates {
		push := a.record(t, u, t.failures[u.ref])
		reasons[u.ref], unsent = push.Reason, unsent && !push.Left()
	}
	_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, maxPack)) // git reads no answer until it has sent all
	request.answer(w, reasons, a.Login.Redact(t.message))
	return unsent, nil
}

// sift ends the updates for which check has an error.
func (t *transfer) sift(check func(update) error) {
	t.pending = slices.DeleteFunc(t.pending, func(u update) bool {
		err := check(u)
		if err != nil {
			t.failures[u.ref] = err
		}
		return err != nil
	})
}

// check takes the pack, and judges each update by its commits.
func (t *transfer) check(ctx context.Context, pack io.Reader) error {
	tips, err := t.mirror.tips(ctx)
	if err == nil && slices.ContainsFunc(t.pending, func(u update) bool { return u.to != "" }) {
		err = t.mirror.take(ctx, pack, maxPack)
	}
	if err != nil {
		return err
	}
	t.sift(func(u update) (err error) {
		switch {
		case u.from != tips[u.ref]:
			return errors.New("the branch has moved on the remote, so fetch first")
		case u.from == u.to:
			return errors.New("there is nothing to change")
		case u.to != "":
			if err := t.mirror.checkCommit(ctx, u.to); err != nil {
				return err
			}
		}
		if t.forced[u.ref], err = t.mirror.drops(ctx, u); err != nil || !t.forced[u.ref] {
			return err
		}
		return t.allowed.judgeForce(strings.TrimPrefix(u.ref, branchPrefix), "rewrite")
	})
	return nil
}

// pushTimeout frees the mirror from a server that never answers.
const pushTimeout = time.Hour

var errUnconfirmed = errors.New("the remote has not said whether it took the push")

// send leaves pending the updates that the remote has taken. Unless it says so, its refs
// tell: git sends a request again if the answer is lost, and that one is declined.
func (t *transfer) send(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	verdicts, message, failure := t.mirror.push(ctx, t.pending)
	t.message, t.answered = message, len(verdicts) > 0
	tips := sync.OnceValues(func() (map[string]string, error) { return t.mirror.refresh(ctx) })
	t.sift(func(u update) error {
		verdict, given := verdicts[u.ref]
		if given && verdict == nil {
			return nil
		}
		now, err := tips()
		switch {
		case err == nil && now[u.ref] == u.to:
			return nil
		case given:
			return verdict
		case err == nil && now[u.ref] == u.from:
			return cmp.Or(failure, errors.New("the remote has not taken it"))
		}
		return errors.Join(errUnconfirmed, failure)
	})
}
