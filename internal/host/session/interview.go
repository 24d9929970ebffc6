package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Inquiry is a question of the model's. It is not safe to display as it is.
type Inquiry struct {
	Question, Header, Placeholder string
	// Options is empty if the answer is to be written.
	Options     []Option
	MultiSelect bool
}

// Option is an answer that the model offers.
type Option struct{ Label, Description string }

// Interviewer blocks until a person answers or ctx ends. The model is told of an error.
type Interviewer func(ctx context.Context, inquiry Inquiry) (answer string, err error)

// interview carries out a call of ask_user.
func (h *host) interview(ctx context.Context, j *judgement) (string, error) {
	if h.opts.Interviewer == nil {
		return "", errors.New("nobody is here to answer; decide for yourself, and say what you assumed")
	}
	var args struct {
		Questions []struct {
			Inquiry
			Type string
		}
	}
	if err := json.Unmarshal([]byte(j.JSON()), &args); err != nil {
		return "", err
	}
	var answers []string
	for _, q := range args.Questions {
		if q.Type == "yesno" {
			q.Options, q.MultiSelect = []Option{{Label: "Yes"}, {Label: "No"}}, false
		}
		answer, err := h.opts.Interviewer(ctx, q.Inquiry)
		if err != nil {
			return "", err
		}
		answers = append(answers, fmt.Sprintf("%s\nThe user answered: %s", q.Question, answer))
	}
	return strings.Join(answers, "\n\n"), nil
}
