package editor

// Every question is a request for permission, which is the one kind that all editors show.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/shared/hint"
)

// question is about a call that the editor is showing, or else gets one of its own.
type question struct {
	call    acp.ToolCallId
	title   string
	kind    acp.ToolKind
	content []acp.ToolCallContent
	places  []acp.ToolCallLocation
	input   json.RawMessage
}

// offer is an answer, with what it stands for.
type offer[T any] struct {
	acp.PermissionOption
	value T
}

func choice[T any](value T, id acp.PermissionOptionId, kind acp.PermissionOptionKind, name string) offer[T] {
	return offer[T]{acp.PermissionOption{OptionId: id, Kind: kind, Name: title(name)}, value}
}

const (
	allowOnce    = acp.PermissionOptionKindAllowOnce
	allowAlways  = acp.PermissionOptionKindAllowAlways
	rejectOnce   = acp.PermissionOptionKindRejectOnce
	rejectAlways = acp.PermissionOptionKindRejectAlways
)

// ask returns the value of the answer. Whatever else the editor does is an error, and never consent.
func ask[T any](ctx context.Context, th *thread, q question, offers ...offer[T]) (value T, err error) {
	ctx, release := th.during(ctx)
	defer release()
	if err := th.feed.awaitTurn(ctx); err != nil {
		return value, err
	}
	status := acp.ToolCallStatusFailed
	if q.kind = cmp.Or(q.kind, acp.ToolKindOther); q.call == "" {
		q.call = newCallID()
		th.feed.post(acp.StartToolCall(q.call, q.title, acp.WithStartKind(q.kind), acp.WithStartStatus(acp.ToolCallStatusPending), acp.WithStartContent(q.content)))
		defer func() { th.feed.post(acp.UpdateToolCall(q.call, acp.WithUpdateStatus(status))) }()
	}
	request := acp.RequestPermissionRequest{SessionId: th.sessionID(), ToolCall: q.toolCall()}
	for _, o := range offers {
		request.Options = append(request.Options, o.PermissionOption)
	}
	response, err := th.server.client.RequestPermission(ctx, request)
	switch {
	case ctx.Err() != nil, err == nil && response.Outcome.Selected == nil:
		return value, context.Canceled
	case err != nil:
		return value, hint.Errorf("the editor did not ask %q: %w", q.title, err).Try("use an editor that shows requests for permission")
	}
	answer := response.Outcome.Selected.OptionId
	i := slices.IndexFunc(offers, func(o offer[T]) bool { return o.OptionId == answer })
	if i < 0 {
		return value, hint.Errorf("the editor answered %q with %.80q, which was not on offer", q.title, answer).Try("answer with the optionId of one of the options")
	}
	if kind := offers[i].Kind; kind == allowOnce || kind == allowAlways {
		status = acp.ToolCallStatusCompleted
	}
	return offers[i].value, nil
}

func (q question) toolCall() acp.ToolCallUpdate {
	call := acp.ToolCallUpdate{ToolCallId: q.call, Title: acp.PatchSet(q.title), Kind: acp.PatchSet(q.kind),
		Status: acp.PatchSet(acp.ToolCallStatusPending), Content: acp.PatchSet(q.content)}
	if q.places != nil {
		call.Locations = acp.PatchSet(q.places)
	}
	if q.input != nil {
		call.RawInput = acp.PatchSet(q.input)
	}
	return call
}

// confirm asks a question that has two answers.
func (th *thread) confirm(ctx context.Context, q question, yes, no string) (bool, error) {
	return ask(ctx, th, q, choice(true, "yes", allowOnce, yes), choice(false, "no", rejectOnce, no))
}

// unanswered says why a question that cannot fail has been taken for a refusal.
func (th *thread) unanswered(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		th.warn(err.Error())
	}
}

// post sends an update that no event has caused.
func (f *feed) post(update acp.SessionUpdate) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.send(update)
}
