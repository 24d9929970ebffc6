package session

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// maxAddonBytes bounds the text of an add-on's result.
const maxAddonBytes = 200 << 10

// Addon is a tool that the host declares and invokes, such as an MCP server's.
// The agent has no say in what it is called, whose it is or what it can do.
type Addon struct {
	chat.Tool
	// Identity is a call of it, without arguments, as the policy is to see it.
	Identity policy.Call
	// Subject, if set, is the parameter that a call is about.
	Subject string
	// Run carries out an approved call. Its arguments are a JSON object.
	Run func(ctx context.Context, args json.RawMessage) (chat.Result, error)
}

func (a *Addon) delegates() bool {
	return a.Identity.Server == "" && a.Identity.Tool == policy.AgentTool
}

// addon returns the add-on that the model means by a name, if any.
func (s *Session) addon(name string) *Addon {
	i := slices.IndexFunc(s.addons, func(a Addon) bool { return a.Name == name })
	if i < 0 {
		i = slices.IndexFunc(s.addons, func(a Addon) bool { return slices.Contains(a.Identity.Aliases, name) })
	}
	if i < 0 {
		return nil
	}
	return &s.addons[i]
}

// markAddons returns the calls as the agent gets them.
func (s *Session) markAddons(calls []chat.Call) []chat.Call {
	calls = slices.Clone(calls)
	for i, c := range calls {
		a := s.addon(c.Name)
		calls[i].Addon, calls[i].Reads = a != nil, a != nil && a.delegates() && s.onlyReads(c)
	}
	return calls
}

// understand reads a call of any tool from the transcript.
func (s *Session) understand(raw chat.Call) (c policy.Call, err error) {
	if s.role != nil {
		defer func() { c.Agent = s.role.Name }()
	}
	a := s.addon(raw.Name)
	if a == nil {
		return policy.Understand(raw)
	}
	c, err = a.Identity.WithArgs(raw.Args)
	if subject, ok := c.Args[cmp.Or(a.Subject, "query")].(string); ok && (len(c.Args) == 1 || a.Subject != "") {
		if r, err := s.roleFor(subject); a.delegates() && err == nil {
			subject = r.Name // a rule about it holds under any of its names
		}
		c.Subject = subject
	} else if len(c.Args) > 0 {
		c.Subject = c.JSON()
	}
	return c, err
}

// run returns the add-on's result, or its failure as one.
func (a *Addon) run(ctx context.Context, args string, redact func(string) string) chat.Result {
	result, err := a.Run(ctx, object(args))
	if err != nil {
		result.Failure, result.Text = chat.Failed, strings.TrimSpace(result.Text+"\nError: "+err.Error())
	}
	result.Text = clip(redact(result.Text), maxAddonBytes)
	return result
}

// object writes arguments afresh, so that a tool gets the same one of two equal
// keys as the policy did. Numbers keep every digit.
func object(args string) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(args), &members) != nil || members == nil {
		return json.RawMessage("{}") // they have been understood, so there are none
	}
	data, _ := json.Marshal(members) // it has just been decoded
	return data
}
