package task

// This file is the life of another vendor's agent in the sandbox.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"iflow/internal/host/config"
	"iflow/internal/host/model"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
	"iflow/internal/host/wrap"
	"iflow/internal/host/wrap/inference"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/link"
	"iflow/internal/shared/words"
)

// Wrapping describes one run of an agent.
type Wrapping struct {
	Config   *config.Config
	Frontend Frontend
	Agent    *wrap.Agent
	// Args are the user's, for the agent.
	Args []string
	// MayFetch is [inference.Options.MayFetch].
	MayFetch bool
	// AtTerminal says that a person may be talking to it.
	AtTerminal bool
	// Attach runs its command on the front end's streams, and returns the exit status.
	Attach func(context.Context, link.Executor, link.Command) (int, error)
}

// lastWords is how long an agent that nobody watches has to exit, once it gets no more answers.
const lastWords = 10 * time.Second

// Wrap runs an agent from its start to its exit, as one task. Ctx ends only the start, since
// signals are then the agent's to handle.
func Wrap(ctx context.Context, w Wrapping) (status int, outcome Outcome, err error) {
	cfg := w.Config.WithKeys(w.Agent.KeyVariables())
	if err := cfg.CheckUnasked(); err != nil {
		return 0, outcome, err
	}
	vendors, err := w.Agent.FindVendors(cfg.OwnVariable)
	if err != nil {
		return 0, outcome, err
	}
	client, err := model.NewHTTPClient(cfg.Model.Proxy)
	if err != nil {
		return 0, outcome, fmt.Errorf("%w: %w", config.ErrInvalid, err)
	}
	// The agent is alive between its prompts too, so only a stage tells its changes from the user's.
	t, err := Open(ctx, Options{Config: cfg, Frontend: w.Frontend, Once: true, preferStage: w.AtTerminal})
	if err != nil {
		return 0, outcome, err
	}

	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	requests := &agentRequests{Task: t, agent: w.Agent.Name, watched: w.AtTerminal, kill: kill}
	server, err := inference.Listen(ctx, inference.Options{Vendors: vendors, Transport: client.Transport, MayFetch: w.MayFetch,
		Admit: requests.admit, Count: requests.count, Refused: requests.refused, Failed: requests.failed})
	if err != nil {
		return 0, t.Close(), fmt.Errorf("%w: %w", model.ErrAuth, err)
	}
	defer server.Close()
	t.wrapped = &sandbox.Wrapped{Agent: w.Agent, Run: wrap.Run{Vendors: vendors, Server: server, MayFetch: w.MayFetch, Variable: t.harmlessVariable}}

	err = t.Exec(ctx, words.Join(slices.Concat([]string{w.Agent.Name}, w.Args)), func(link.Executor) error {
		defer server.Close() // so that no checkpoint follows the step's end
		box := t.box.Load()
		command, err := box.AgentCommand(ctx, w.Args)
		if err != nil {
			return err
		}
		status, err = w.Attach(running, box, command)
		box.ExplainAgent(command, status)
		return err
	})
	outcome = t.Close()
	outcome.Stats = requests.stats
	return status, outcome, cmp.Or(requests.stopped, err)
}

// harmlessVariable returns one of the user's, unless it holds a key.
func (t *Task) harmlessVariable(name string) string {
	if value := t.Config().OwnVariable(name); t.Config().Redact(value) == value {
		return value
	}
	return ""
}

// agentRequests is what the task does around each request of a wrapped agent's.
type agentRequests struct {
	*Task
	agent   string
	watched bool // whether a person will see an error, and can end the agent
	kill    func()

	mu       sync.Mutex
	admitted int
	stats    session.Stats
	// stopped is why the run gets no more answers, once there is a reason.
	stopped error
}

// admit checks the cost so far, and takes a checkpoint of what the agent has done since its last request.
func (r *agentRequests) admit(ctx context.Context, to inference.Vendor, name string) (*model.Price, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped != nil {
		return nil, r.stopped
	}
	price := r.price(to, name)
	err := r.checkCost(name, price)
	if err == nil {
		r.admitted++
		note := r.note(fmt.Sprintf("request %d of %s", r.admitted, r.agent))
		note.Tool = "request"
		err = r.workspace.Midway(context.WithoutCancel(ctx), note)
	}
	if err != nil {
		r.stop(err)
	}
	return price, err
}

// stop refuses all further requests. Most agents then exit, and some try again for ever.
// The caller holds r.mu.
func (r *agentRequests) stop(why error) {
	if r.stopped = why; !r.watched {
		time.AfterFunc(lastWords, r.kill)
	}
}

// failed ends a run that nobody watches, if its key has never worked.
func (r *agentRequests) failed(why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !errors.Is(why, model.ErrAuth) || r.watched || r.stats.Requests > r.stats.FailedRequests {
		r.notices.Warn(why.Error())
	} else if r.stopped == nil {
		r.stop(why)
	}
}

// price takes the user's for the model that their settings name, or for any if those name none.
func (r *agentRequests) price(to inference.Vendor, name string) *model.Price {
	if own := r.Config().Model; own.Price != nil && cmp.Or(own.Name, name) == name {
		return (*model.Price)(own.Price)
	}
	return model.PriceAt(to.URL.Hostname(), name)
}

func (r *agentRequests) checkCost(name string, price *model.Price) error {
	limit := r.Config().Model.MaxCost
	if limit == nil {
		return nil
	} else if price == nil {
		return unpriced(name).Try(`give it in dollars for a million tokens, as in IFLOW_MODEL_PRICE='{"input": 3, "output": 15}'; if modelName is set, it must name this model`)
	} else if err := r.stats.Within(*limit); err != nil {
		return hint.Or(err, "the work so far is kept; start again with a higher --max-cost, and have the agent resume its conversation")
	}
	return nil
}

func (r *agentRequests) count(spent model.Response, answered bool, latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.CountRequest(spent, answered, latency)
}

// refused leaves the reason why the run has stopped to its end.
func (r *agentRequests) refused(why error) {
	r.mu.Lock()
	stopped := r.stopped
	r.mu.Unlock()
	if box := r.box.Load(); box != nil && (stopped == nil || !errors.Is(why, stopped)) {
		box.Refused(why)
	}
}
