package session

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

// Limits on what the agent sends. An agent in good order stays well within them.
const (
	maxPromptBytes  = 16 << 20
	maxBriefBytes   = 4 << 20
	maxTools        = 1024
	maxResultBytes  = 1 << 20
	maxImages       = 256
	maxNameBytes    = 256
	maxSubjectBytes = 4 << 10
	maxLinesChanged = 1 << 30
)

var (
	effects  = []chat.Effect{chat.Reads, chat.Edits, chat.Executes}
	failures = []chat.Failure{"", chat.UnknownTool, chat.BadArgs, chat.Denied, chat.Failed, chat.Cancelled, chat.DiskFull}
)

func violation(format string, args ...any) error {
	return hint.Errorf("the agent broke the protocol: %s", fmt.Sprintf(format, args...)).
		Try("something in the sandbox may have tampered with it; review the workspace before running again")
}

func checkTurn(turn chat.Turn) error {
	if len(turn.Text) > maxPromptBytes {
		return violation("a message has %d bytes, and the limit is %d", len(turn.Text), maxPromptBytes)
	}
	if turn.Brief == nil {
		return nil
	}
	size := len(turn.Brief.System) + len(strings.Join(turn.Brief.Rules, "\n"))
	for _, tool := range turn.Brief.Tools {
		if !json.Valid(tool.Parameters) {
			return violation("the parameters of tool %.80q are not JSON", tool.Name)
		}
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters) + len(tool.Grammar)
	}
	if size > maxBriefBytes || len(turn.Brief.Tools) > maxTools {
		return violation("its instructions exceed %d bytes or %d tools", maxBriefBytes, maxTools)
	}
	return nil
}

func checkAction(action chat.Action) error {
	if len(action.Tool) > maxNameBytes || !slices.Contains(effects, action.Effect) {
		return violation("tool %.80q with the effect %.80q cannot be judged", action.Tool, action.Effect)
	}
	return nil
}

func checkResult(result chat.Result) error {
	switch {
	case len(result.Text) > maxResultBytes || len(result.Images) > maxImages:
		return violation("a result exceeds %d bytes or %d images", maxResultBytes, maxImages)
	case !slices.Contains(failures, result.Failure):
		return violation("the failure %.80q is unknown", result.Failure)
	case min(result.LinesAdded, result.LinesRemoved) < 0, max(result.LinesAdded, result.LinesRemoved) > maxLinesChanged:
		return violation("a result has an impossible count of lines")
	}
	for _, image := range result.Images {
		if !chat.IsPicture(image.MediaType) && image.MediaType != chat.PDF {
			return violation("the image type %.80q is unknown", image.MediaType)
		}
	}
	return nil
}

func imageBytes(images []chat.Image) (n int) {
	for _, image := range images {
		n += len(image.Data)
	}
	return n
}
