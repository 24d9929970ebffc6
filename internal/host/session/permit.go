package session

import (
	"context"
	"errors"

	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// Permit judges a call that is not the model's, such as one in a custom command,
// just as if it were. It returns the call's subject, which the person who was asked
// may have changed. It waits for Run.
func (s *Session) Permit(ctx context.Context, raw chat.Call) (subject string, err error) {
	s.running.Lock()
	defer s.running.Unlock()
	call, err := policy.Understand(raw)
	if err != nil {
		return "", err
	}
	h := newHost(ctx, s)
	defer h.cancel()
	hr := &hearing{raw: raw, Call: call}
	if err := h.hear(ctx, hr); err != nil {
		return "", err
	}
	if h.audit(hr); hr.Outcome != policy.Allow {
		return "", errors.New(hr.Reason)
	}
	return hr.Subject, nil
}
