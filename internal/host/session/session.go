// Package session is the host's side of a conversation. It holds the
// transcript, calls the model, judges tool calls and tells the interface what
// is happening, as [Event] values.
//
// The agent that it serves is disposable and untrusted: whatever that does, the
// transcript stays one that a model server accepts. [Session.Run] is the place
// to begin, and call.go has the path of one call.
package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"iflow/agent"
	"iflow/internal/host/addons/agents"
	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

var (
	// ErrTurnLimit means that the model had not finished within [Options.MaxTurns].
	ErrTurnLimit = errors.New("the turn limit is reached")
	// ErrCostLimit means that the model had not finished within [Options.MaxCost].
	ErrCostLimit = errors.New("the cost limit is reached")
	// ErrDiskFull means that a tool could not write for lack of space.
	ErrDiskFull = errors.New("the disk is full")
)

// Model continues a conversation. [*model.Client] is one.
type Model interface {
	Complete(ctx context.Context, req model.Request) (model.Response, error)
}

// Options configure a session. Model, Workplace, Save, Instructions, Redact, Addons
// and Emit are required.
type Options struct {
	Model     Model
	ModelName string

	// Policy is the one to begin with.
	Policy policy.Policy
	// Approver asks a person. Without one, asking means denial.
	Approver Approver
	// Interviewer asks a person the model's own questions.
	Interviewer Interviewer
	// AskEachTime withholds the answers that last.
	AskEachTime bool
	// ApprovalsFile is the policy file for [Always], which is not offered without one.
	ApprovalsFile string
	// OtherDirs are the workspace's other folders, for the diffs of edits in them.
	OtherDirs []string
	// Workplace is told of each call.
	Workplace Workplace
	// Save gets the whole conversation whenever that may have changed.
	Save func([]chat.Message) error
	// Instructions returns what is added to the agent's own. It should seldom change.
	Instructions func() string
	// Remember saves a fact for the save_memory tool.
	Remember func(fact string) error
	// Hooks run around requests, calls and compression.
	Hooks *hooks.Set
	// Conseca has the model check each call against the user's request.
	Conseca bool
	// ApprovalLog, if set, gets a line of JSON for each verdict, passed through Redact.
	ApprovalLog string
	Redact      func(string) string

	// Addons returns the tools that the host invokes. It is asked before each request
	// to the model, and may wait a little for them.
	Addons func(context.Context) []Addon
	// Agents are the sub-agents. Delegate has the guest run a loop for one, beside the loop that has called it.
	Agents   []agents.Agent
	Delegate func(context.Context, agent.Host) error
	// Dir is the working directory, as the sandbox names it.
	Dir string
	// Steering, if set, reports whether a line of the user's waits to steer the work.
	Steering func() bool

	// Summarize holds, by tool, the tokens above which its output is summarized.
	Summarize map[string]int
	// MaxTurns bounds the model's replies to one prompt, if it is positive.
	MaxTurns int
	// MaxCost, if it is positive, is the US dollars after which no request is made.
	MaxCost float64
	// Budget, if set, is shared with other sessions, and what they spend counts too.
	Budget *Budget
	// Earlier are the totals to go on from.
	Earlier Stats
	// CompressAt is the share of the context at which the history is
	// compressed. Zero means 0.8.
	CompressAt float64
	// Emit receives the events in order, one at a time. The work waits for it.
	Emit func(Event)
}

// Session is one conversation. Its methods may be called concurrently.
type Session struct {
	opts Options
	*common
	role    *role // nil unless it is a sub-agent's
	context atomic.Pointer[Context]

	running  sync.Mutex // held by Run, and guards the rest
	started  bool
	history  history
	offered  chat.Brief    // by the agent
	addons   []Addon       // as of the last request
	prompts  []string      // the latest, as the user gave them
	advice   string        // from hooks, for the next prompt
	included []string      // the paths to read with the next prompt
	attached []chat.Result // and the files that have been read for it
	enclosed chat.Message  // the text and images that a front end sent with it
	// hasYielded says that the last prompt's work has made way for the next.
	hasYielded bool
}

// common is what a session and its sub-agents share.
type common struct {
	meter meter
	clock workClock

	governing sync.Mutex // guards id, policy and lent
	id        string
	policy    policy.Policy
	lent      []*policy.Rule

	// acting is held to judge a call or take its result, so that the person and the workplace hear of one at a time.
	acting sync.Mutex
}

// New returns a session in which nothing has been said.
func New(opts Options) *Session {
	opts.CompressAt, opts.Budget = cmp.Or(opts.CompressAt, 0.8), cmp.Or(opts.Budget, &Budget{spent: opts.Earlier.Cost})
	var emitting sync.Mutex
	emit := opts.Emit
	opts.Emit = func(e Event) {
		emitting.Lock()
		defer emitting.Unlock()
		emit(e)
	}
	s := &Session{
		opts:    opts,
		common:  &common{policy: opts.Policy, id: uuid.NewString(), meter: meter{stats: opts.Earlier}, clock: workClock{since: time.Now()}},
		history: history{window: model.Facts{}.Window(), density: 1},
	}
	s.measureContext()
	return s
}

// ID returns the session's unique name.
func (s *Session) ID() string {
	s.governing.Lock()
	defer s.governing.Unlock()
	return s.id
}

// Stats returns the totals so far. It does not wait for Run.
func (s *Session) Stats() Stats { return s.meter.read() }

// SetModel has another model, with a context of so many tokens and the sub-agents
// that suit it, go on with the conversation. It waits for Run.
func (s *Session) SetModel(m Model, name string, context int, subagents []agents.Agent) {
	s.running.Lock()
	defer s.running.Unlock()
	s.opts.Model, s.opts.ModelName, s.history.window, s.opts.Agents = m, name, context, subagents
	s.measureContext()
}

// Run has work, which is an agent or a link to one, deal with prompt. The host
// that work gets is good until Run returns. However that happens, Run may be
// called again, with the same agent or another, and the conversation goes on.
// If the sandbox goes stale, work is called again, to go on in a new one.
//
// If ctx ends, the error is ctx.Err(). An error that arose on the host is
// returned as it was, whatever work makes of it.
func (s *Session) Run(ctx context.Context, prompt string, work func(ctx context.Context, host agent.Host, prompt string) error) error {
	s.running.Lock()
	defer s.running.Unlock()
	defer s.meter.time()()
	if !s.started {
		s.started = true
		s.opts.Emit(Started{SessionID: s.id, Model: s.opts.ModelName})
	}
	if prompt != "" {
		s.opts.Emit(Prompted{prompt})
		s.prompts = append(s.prompts[max(0, len(s.prompts)+1-consecaPrompts):], clip(prompt, consecaPromptBytes))
	}

	defer s.measureContext()
	h := newHost(ctx, s)
	h.steers, s.hasYielded = s.hasYielded, false
	err := work(h.ctx, h, prompt)
	for h.stale.Swap(false) && h.ctx.Err() == nil {
		h.handOver()
		err = work(h.ctx, h, "")
	}
	failure := h.close()
	return cmp.Or(ctx.Err(), failure, err)
}
