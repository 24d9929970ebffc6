package login

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"iflow/internal/shared/hint"
)

// Secret is a credential as it goes into a request.
type Secret struct {
	header, value string
	// parts are the texts that must not come back.
	parts []string
}

// Masking a shorter text would change downloads that merely have the same word in them.
const shortestToken, shortestPassword = 8, 16

// InHeader returns a token that goes into a header, between a prefix and a suffix.
func InHeader(name, prefix, token, suffix string) Secret {
	s := Secret{header: name, value: prefix + token + suffix}
	if len(token) >= shortestToken {
		s.parts = []string{token}
	}
	return s
}

// Bearer returns a bearer token.
func Bearer(token string) Secret { return InHeader("Authorization", "Bearer ", token, "") }

// Basic returns a user name and a password, either of which may be a token.
func Basic(user, password string) Secret {
	s := InHeader("Authorization", "Basic ", base64.StdEncoding.EncodeToString([]byte(user+":"+password)), "")
	if password == "" {
		password = user
	}
	if len(password) >= shortestPassword {
		s.parts = append(s.parts, password)
	}
	return s
}

// Check returns why no server would take the secret, as far as that shows. It does not quote it.
func (s Secret) Check() error {
	if !httpguts.ValidHeaderFieldValue(s.value) {
		return errors.New("it has a line break or a control character in it")
	}
	for _, part := range s.parts {
		if at, known := expiry(part); known && at.Before(time.Now()) {
			return fmt.Errorf("it expired at %s", at.Format(time.DateTime))
		}
	}
	return nil
}

// expiry reads the end of a JSON Web Token, the one common kind that tells.
func expiry(token string) (at time.Time, known bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return at, false
	}
	var claims struct {
		Expires int64 `json:"exp"`
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	known = err == nil && json.Unmarshal(text, &claims) == nil && claims.Expires > 0
	return time.Unix(claims.Expires, 0), known
}

// Credential is a secret that is fetched when it is first needed, and again when a
// server refuses it. It is safe for concurrent use, and must not be copied.
type Credential struct {
	// Source says where it comes from, and Remedy what gets a new one.
	Source, Remedy string
	Fetch          func(context.Context) (Secret, error)

	fetching sync.Mutex
	renewed  time.Time // when a renewal was last tried

	mu     sync.Mutex
	secret Secret
	parts  []string // of every secret that it has had
}

// Fixed returns a credential that cannot be renewed.
func Fixed(secret Secret, source, remedy string) *Credential {
	return &Credential{Source: source, Remedy: remedy, Fetch: func(context.Context) (Secret, error) { return secret, nil }}
}

// Get returns the present secret.
func (c *Credential) Get(ctx context.Context) (Secret, error) { return c.other(ctx, Secret{}) }

// restAfterRenewal keeps a sandbox from running the user's command at will.
const restAfterRenewal = 10 * time.Second

// other returns a secret that differs from one that was refused, if there is any.
func (c *Credential) other(ctx context.Context, refused Secret) (Secret, error) {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if c.secret.value != refused.value || refused.value != "" && time.Since(c.renewed) < restAfterRenewal {
		return c.secret, nil
	}
	if refused.value != "" {
		c.renewed = time.Now()
	}
	secret, err := c.Fetch(ctx)
	if err == nil {
		err = secret.Check()
	}
	if err != nil {
		return secret, hint.Or(fmt.Errorf("%s: %w", c.Source, err), c.Remedy)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secret, c.parts = secret, slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.parts, secret.parts))))
	return secret, nil
}

func (c *Credential) secretParts() []string {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.parts
}

// Check fetches each of the login's credentials. Its error is [ErrUnusable].
func (l *Login) Check(ctx context.Context) error {
	for _, rule := range l.Rules {
		if rule.Credential == nil {
			continue
		}
		if _, err := rule.Credential.Get(ctx); err != nil {
			return Unusable(l.Name, err)
		}
	}
	return nil
}

// Unusable returns the [ErrUnusable] for a login of some name.
func Unusable(name string, cause error) error {
	return fmt.Errorf("the login %s %w: %w", name, ErrUnusable, cause)
}

// Redact masks the login's secrets in text.
func (l *Login) Redact(text string) string {
	for _, rule := range l.Rules {
		text = mask(text, rule.Credential.secretParts())
	}
	return text
}
