package egress

import (
	"context"
	"slices"
	"strings"

	"iflow/internal/shared/link"
)

// rule allows the destinations of a pattern, at addresses up to a scope.
type rule struct {
	pattern
	source string
	reach  scope
}

// named is the rule for a pattern that the user wrote. Only an exact name may
// lead to a private address, and only that very address to a link-local one.
func named(p pattern, source string) rule {
	if p.wildcard {
		return rule{p, source, public}
	}
	return rule{p, source, max(private, apparentScope(p.host))}
}

// answered is the rule for a pattern that the sandbox proposed. It reaches no
// further than the user could see.
func answered(p pattern, source string) rule {
	return rule{p, source, min(private, apparentScope(p.host))}
}

func (r rule) allOfLoopback() bool { return r.loopback() && r.port == 0 }

const patternHint = "write example.com, example.com:443, *.example.com or a preset such as @npm"

// Allow adds a pattern or preset. A port on the loopback is forwarded at once.
// A preset's mirrors, and all of the loopback, reach the tools of the next guest.
func (g *Gate) Allow(ctx context.Context, entry Entry) error {
	text := strings.TrimSpace(entry.Value)
	if strings.HasPrefix(text, "@") {
		return g.allowPreset(ctx, text, entry)
	}
	p, err := parsePattern(text)
	if err != nil {
		return invalid(entry, err, patternHint)
	}
	return g.add(ctx, named(p, entry.Source))
}

// AllowPublic opens the public internet. source is the setting that says so.
func (g *Gate) AllowPublic(source string) {
	_ = g.add(g.alive, rule{pattern{wildcard: true}, source, public}) // there is nothing to forward
}

func (g *Gate) recall(ctx context.Context, entry Entry) error {
	p, err := parsePattern(entry.Value)
	if err != nil {
		return invalid(entry, err, "remove it")
	}
	return g.add(ctx, answered(p, entry.Source))
}

// add fails only if the rule's port cannot be forwarded. The rule then holds
// for the proxy all the same.
func (g *Gate) add(ctx context.Context, r rule) error {
	g.mu.Lock()
	if !slices.Contains(g.rules, r) {
		g.rules = append(g.rules, r)
	}
	g.mu.Unlock()
	if r.loopback() && r.port != 0 {
		return g.forward(ctx, r)
	}
	return nil
}

// match returns the rule that reaches furthest for a destination.
func (g *Gate) match(to link.Destination) (best rule, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.rules {
		if r.matches(to) && (!ok || r.reach > best.reach) {
			best, ok = r, true
		}
	}
	return best, ok
}

// Passage is one thing that can pass the gate.
type Passage struct {
	Kind Kind `json:"kind"`
	// Target is a pattern, where "*" is the public internet, or a proxy's address.
	Target string `json:"target"`
	// Source is the flag, setting or variable that says so.
	Source string `json:"source"`
}

// Kind classifies a [Passage].
type Kind string

// The kinds of passage.
const (
	// Public hosts are reached at public addresses only.
	Public Kind = "public"
	// Named hosts are reached at private addresses too.
	Named Kind = "named"
	// Forwarded ports of the host appear on the sandbox's loopback.
	Forwarded Kind = "forwarded"
	// Published ports of the sandbox appear on the host's loopback.
	Published Kind = "published"
	// Upstream is a proxy that allowed connections go through.
	Upstream Kind = "upstream"
)

// Explain lists what can pass the gate at present.
func (g *Gate) Explain() []Passage {
	g.mu.Lock()
	defer g.mu.Unlock()
	var passages []Passage
	for _, r := range g.rules {
		kind := Named
		if r.reach == public {
			kind = Public
		} else if r.loopback() && r.port != 0 {
			kind = Forwarded
		}
		passages = append(passages, Passage{kind, r.String(), r.source})
	}
	for _, r := range g.published {
		passages = append(passages, Passage{Published, r.String(), r.source})
	}
	return append(passages, g.upstream.passages...)
}
