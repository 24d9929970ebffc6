// Package hooks runs the user's and the project's commands at the events of a
// conversation, in the dialects of both Gemini CLI and iFlow CLI.
//
// The host decides when a hook runs and what its answer means. The command itself
// runs in the sandbox, so its answer is untrusted: it can forbid and advise, but
// never approve. [Set.Fire] is the place to begin.
package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/patch"
)

// Event is a moment at which hooks run.
type Event string

// The events, by Gemini CLI's names, and those that only iFlow CLI has.
const (
	SessionStart        Event = "SessionStart"
	SetUpEnvironment    Event = "SetUpEnvironment"
	BeforeAgent         Event = "BeforeAgent"
	BeforeToolSelection Event = "BeforeToolSelection"
	BeforeModel         Event = "BeforeModel"
	AfterModel          Event = "AfterModel"
	BeforeTool          Event = "BeforeTool"
	Notification        Event = "Notification"
	AfterTool           Event = "AfterTool"
	PreCompress         Event = "PreCompress"
	AfterAgent          Event = "AfterAgent"
	SubagentStop        Event = "SubagentStop"
	SessionEnd          Event = "SessionEnd"
)

// advisory reports whether hooks have no say in what follows the event.
func (e Event) advisory() bool {
	return slices.Contains([]Event{SessionStart, SetUpEnvironment, Notification, PreCompress, SessionEnd}, e)
}

// Dialect says whose rules hold for time-outs, matchers and exit statuses.
type Dialect int

// The dialects.
const (
	IFlow Dialect = iota
	Gemini
	either // of a name that both have
)

var spellings = map[string]struct {
	event   Event
	dialect Dialect
}{
	"SessionStart": {SessionStart, either}, "SessionEnd": {SessionEnd, either}, "Notification": {Notification, either},

	"BeforeAgent": {BeforeAgent, Gemini}, "AfterAgent": {AfterAgent, Gemini}, "BeforeTool": {BeforeTool, Gemini},
	"AfterTool": {AfterTool, Gemini}, "BeforeModel": {BeforeModel, Gemini}, "AfterModel": {AfterModel, Gemini},
	"BeforeToolSelection": {BeforeToolSelection, Gemini}, "PreCompress": {PreCompress, Gemini},

	"UserPromptSubmit": {BeforeAgent, IFlow}, "Stop": {AfterAgent, IFlow}, "PreToolUse": {BeforeTool, IFlow},
	"PostToolUse": {AfterTool, IFlow}, "SetUpEnvironment": {SetUpEnvironment, IFlow}, "SubagentStop": {SubagentStop, IFlow},
}

// Definition is a hook as a file gives it. Its text is not safe to show as it is.
type Definition struct {
	// On is the event, as it was written.
	On, Matcher, Name, Type, Command string
	// Timeout is in the dialect's unit.
	Timeout int
	// Origin is the file, and Dialect is that of the product whose file it is. An
	// event that only one of them has decides for itself.
	Origin  string
	Dialect Dialect
	// Extension is the folder of the extension that it comes with, if any.
	Extension string
	// Dir, if set, is its project's folder in place of [Set.Dir].
	Dir string
}

// Hook is a definition that has been checked.
type Hook struct {
	Definition
	Event Event
	Limit time.Duration

	anywhere, whole *regexp.Regexp // nil if the matcher takes everything
}

// The time that a hook has if it sets none, in each dialect.
const iflowTimeout, geminiTimeout = 10 * time.Minute, time.Minute

// New checks a definition.
func New(def Definition) (Hook, error) {
	spelling, known := spellings[def.On]
	switch {
	case !known:
		return Hook{}, hint.Errorf("there is no such event").Try("write one of %s", strings.Join(slices.Sorted(maps.Keys(spellings)), ", "))
	case cmp.Or(def.Type, "command") != "command":
		return Hook{}, fmt.Errorf("its type is %q, and only \"command\" exists", def.Type)
	case strings.TrimSpace(def.Command) == "":
		return Hook{}, errors.New("it has no command")
	}
	if spelling.dialect != either {
		def.Dialect = spelling.dialect
	}
	h := Hook{Definition: def, Event: spelling.event}
	unit, usual := time.Second, iflowTimeout
	if h.Dialect == Gemini {
		unit, usual = time.Millisecond, geminiTimeout
	}
	h.Limit = cmp.Or(time.Duration(max(def.Timeout, 0))*unit, usual)

	if pattern := strings.TrimSpace(def.Matcher); pattern != "" && pattern != "*" {
		var err error
		if h.anywhere, err = regexp.Compile(pattern); err == nil {
			h.whole, err = regexp.Compile("(?i)^(?:" + pattern + ")$")
		}
		if err != nil {
			return Hook{}, hint.Errorf("its matcher: %w", err).Try("write a regular expression without look-around, such as write_file|replace")
		}
	}
	return h, nil
}

// Label names the hook in a message.
func (d Definition) Label() string {
	return fmt.Sprintf("%s hook %.80q", d.On, cmp.Or(d.Name, d.Command))
}

// occasions returns what the hook runs for. A hook for replace or write_file sees each
// file of a patch as a call of that tool, and only one for apply_patch alone sees the patch.
func (h Hook) occasions(in Input) (list []Input) {
	if in.Tool != nil && h.Event == in.Event {
		for _, f := range in.Tool.PatchedFiles() {
			calls := []policy.Call{f.Replace, f.Write}
			if f.Op == patch.Add {
				slices.Reverse(calls)
			}
			for _, call := range calls {
				occasion := in
				if occasion.Tool = &call; h.matches(occasion) {
					list = append(list, occasion)
					break
				}
			}
		}
	}
	if list == nil && h.matches(in) {
		return []Input{in}
	}
	return list
}

// matches reports whether the hook is for an occasion.
func (h Hook) matches(in Input) bool {
	switch {
	case h.Event != in.Event:
		return false
	case h.whole == nil:
		return true
	case in.Tool != nil:
		names, aliases := in.Tool.Names()
		// To iFlow CLI a plain word is a whole name.
		searches := h.Dialect == Gemini || regexp.QuoteMeta(h.Matcher) != h.Matcher
		return searches && slices.ContainsFunc(names, h.anywhere.MatchString) || slices.ContainsFunc(append(names, aliases...), h.whole.MatchString)
	case h.Event == BeforeAgent && h.Dialect == IFlow:
		return h.anywhere.MatchString(in.Prompt)
	case h.Event == Notification:
		return h.whole.MatchString(in.NotificationType) || h.anywhere.MatchString(in.Message)
	}
	occasion := cmp.Or(in.Source, in.Reason, in.Trigger, in.Agent)
	return occasion == "" || h.whole.MatchString(occasion)
}
