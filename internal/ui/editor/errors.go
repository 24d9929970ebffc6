package editor

import (
	"context"
	"errors"
	"fmt"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/config"
	"iflow/internal/host/project/transcript"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

// The codes of JSON-RPC, and those that the protocol adds.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeAuthRequired   = -32000
	codeNotFound       = -32002
	codeCancelled      = -32800
)

const setUpModel = "run iflow once in a terminal to choose a model, or set IFLOW_BASE_URL, IFLOW_API_KEY and IFLOW_MODEL_NAME in the editor's entry for iflow"

func badInput(format string, args ...any) hint.Cause {
	return hint.Errorf("%w: %s", task.ErrInput, fmt.Sprintf(format, args...))
}

// rpcError puts the cause and the next step in the message, which is all that some editors show.
func rpcError(err error) error {
	code := codeInternal
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		code = codeCancelled
	case errors.Is(err, config.ErrNoEndpoint):
		cause, _ := hint.Split(err)
		code, err = codeAuthRequired, hint.Errorf("%s", cause).Try(setUpModel)
	case errors.Is(err, transcript.ErrUnknown):
		code = codeNotFound
	case errors.Is(err, task.ErrInput), errors.Is(err, task.ErrCommand):
		code = codeInvalidParams
	}
	return &acp.RequestError{Code: code, Message: defuse(plain.Text(err.Error()))}
}
