package tools

import (
	"errors"
	"fmt"
)

const (
	maxQuestions = 4
	maxOptions   = 8
)

type askUser struct {
	byHost
	Questions []question `name:"questions" required:"true" doc:"The questions, in order."`
}

type question struct {
	Question    string   `name:"question" required:"true" doc:"The whole question."`
	Header      string   `name:"header" doc:"A word or two on its topic."`
	Type        string   `name:"type" enum:"choice text yesno" doc:"The kind of answer. Default: choice if there are options, or else text."`
	Options     []option `name:"options" doc:"What to choose from."`
	MultiSelect bool     `name:"multiSelect" doc:"Allow several options at once."`
	Placeholder string   `name:"placeholder" doc:"An example of a written answer."`
}

type option struct {
	Label       string `name:"label" required:"true" doc:"A few words."`
	Description string `name:"description" doc:"What it would mean."`
}

func (r askUser) subject() string { return count(len(r.Questions), "question") }

func (r askUser) validate() error {
	if len(r.Questions) == 0 || len(r.Questions) > maxQuestions {
		return fmt.Errorf("questions must have 1 to %d items", maxQuestions)
	}
	for _, q := range r.Questions {
		if len(q.Options) > maxOptions {
			return fmt.Errorf("a question has more than %d options", maxOptions)
		}
		if q.Type == "choice" && len(q.Options) == 0 {
			return errors.New("a choice has no options")
		}
	}
	return nil
}
