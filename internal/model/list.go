package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	listPatience = 20 * time.Second
	maxListBytes = 16 << 20
)

// List returns the names of the models that a server offers, in order. It has no
// use for config.Model. The names are not safe to display as they are.
func List(ctx context.Context, config Config) ([]string, error) {
	config.Model = cmp.Or(config.Model, "(any)")
	c, err := New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	c.endpoint.Path = strings.TrimSuffix(c.endpoint.Path, "/chat/completions") + "/models"
	resp, err := c.send(ctx, http.MethodGet, nil)
	if err != nil {
		return nil, c.explain(connectionFault(err), 1)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, c.explain(statusFault(resp), 1)
	}
	var list struct{ Data []struct{ ID string } }
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxListBytes)).Decode(&list); err != nil {
		return nil, fmt.Errorf("%s: not a list of models: %w\nhint: check the endpoint, or name the model yourself", publicURL(c.endpoint), err)
	}
	var names []string
	for _, m := range list.Data {
		names = append(names, strings.TrimPrefix(m.ID, "models/")) // as Gemini has them
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
