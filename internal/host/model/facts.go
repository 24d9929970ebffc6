package model

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"
	"strconv"
	"strings"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/lazy"
)

// Facts are what is known of a model. Any of them may be missing.
type Facts struct {
	// Context is the size of its context, and Output that of its longest reply, in tokens.
	Context, Output int
	Price           *Price
}

// Price is in US dollars for a million tokens. Without a price of their own, tokens
// that are read from the cache or written to it count as any other input.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// or fills in what f lacks.
func (f Facts) or(other Facts) Facts {
	return Facts{cmp.Or(f.Context, other.Context), cmp.Or(f.Output, other.Output), cmp.Or(f.Price, other.Price)}
}

// usualContext is the most common size of a context, in tokens.
const usualContext = 128_000

// Window returns the size of the context, or the most common one if that is not known.
func (f Facts) Window() int { return cmp.Or(f.Context, usualContext) }

// smallContext is the size, in tokens, under which the usual prompt and tools
// would take a quarter of the context or more.
const smallContext = 16_000

// patchWriters matches the names of the models that were trained on apply_patch,
// with or without a gateway's prefix.
var patchWriters = lazy.Regexp(`(?i)\bgpt-[5-9]|codex`)

// Traits returns what suits the model of that name.
func (f Facts) Traits(name string) chat.ModelTraits {
	return chat.ModelTraits{Small: f.Window() < smallContext, Patches: patchWriters().MatchString(name)}
}

// Describe returns the facts of the model: the user's, then the server's, then the
// catalogue's. A service that the catalogue lists with this model is not asked,
// which would delay every start. Later costs are reckoned by the result. It fails only
// if the key cannot be fetched.
func (c *Client) Describe(ctx context.Context) (Facts, error) {
	if _, err := c.key.get(ctx); err != nil { // which may take a person longer than a question may
		return Facts{}, err
	}
	listed, forHost := lookUp(c.base.Hostname(), c.config.Model)
	facts := c.config.Facts
	if !forHost && (facts.Context == 0 || facts.Price == nil) {
		facts = facts.or(c.askFacts(ctx))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.facts = facts.or(listed)
	return c.facts, nil
}

// catalogue is made by hack/catalogue. It is searched as it is, never parsed whole.
//
//go:embed catalogue.txt
var catalogue string

// lookUp returns the catalogue's facts of a model at a host. Failing that, it
// returns those of its maker's own service, as a gateway passes it on.
func lookUp(host, name string) (facts Facts, forHost bool) {
	_, section, _ := strings.Cut(catalogue, "\n["+strings.ToLower(host)+"]")
	section, _, _ = strings.Cut(section, "\n[")
	if facts, found := lookIn(section, name); found {
		return facts, true
	}
	makers, _, _ := strings.Cut(catalogue, "\n# Resellers")
	facts, _ = lookIn(makers, name[strings.LastIndexByte(name, '/')+1:])
	return facts, false
}

func lookIn(section, name string) (facts Facts, found bool) {
	_, line, found := strings.Cut(section, "\n"+name+" ")
	if !found {
		return facts, false
	}
	line, _, _ = strings.Cut(line, "\n")
	var p Price
	// A line for a subscription ends before the prices.
	if _, err := fmt.Sscan(line, &facts.Context, &facts.Output, &p.Input, &p.Output, &p.CacheRead, &p.CacheWrite); err == nil {
		facts.Price = &p
	}
	return facts, true
}

// of returns what some tokens cost.
func (p Price) of(u Usage) float64 {
	fresh := max(0, u.Prompt-u.Cached-u.CacheWritten)
	return (float64(fresh)*p.Input + float64(u.Cached)*cmp.Or(p.CacheRead, p.Input) +
		float64(u.CacheWritten)*cmp.Or(p.CacheWrite, p.Input) + float64(u.Completion)*p.Output) / 1e6
}

// dollars reads an amount that a server gives, or returns nil.
func dollars(text loose) *float64 {
	amount, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(amount >= 0) || math.IsInf(amount, 0) {
		return nil
	}
	return &amount
}

// bill adds up the attempts at one reply, since one that fails is paid for too.
type bill struct {
	attempts int
	cost     float64
	// stated says that the server has given the cost itself.
	stated bool
}

func (b *bill) add(u Usage, stated *float64, price *Price) {
	b.attempts++
	switch {
	case stated != nil:
		b.cost, b.stated = b.cost+*stated, true
	case price != nil:
		b.cost += max(0, price.of(u))
	}
}
