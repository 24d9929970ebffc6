package tools

import (
	"cmp"
	"context"

	"iflow/agent/tools/internal/text"
	"iflow/internal/shared/chat"
)

type writeFile struct {
	Path     string `name:"file_path,absolute_path,path" required:"true" doc:"The file, absolute or relative to the working directory."`
	Content  string `name:"content" required:"true" object:"file" doc:"All that the file is to hold."`
	Encoding string `name:"encoding" doc:"Only if not UTF-8, e.g. gbk."`
}

func (r writeFile) subject() string { return r.Path }

func (r writeFile) encoding() text.Encoding { return text.Encoding(r.Encoding) }

func (r writeFile) validate() error { return r.encoding().Check() }

func (r writeFile) run(_ context.Context, s *Set) (chat.Result, error) {
	return s.edit(r)
}

func (r writeFile) apply(before text.File, exists bool) (text.File, string, error) {
	verb := "created"
	if exists {
		verb = "rewritten"
	}
	summary := verb + " with " + count(len(text.Lines(r.Content)), "line") + "."
	return before.Rewrite(r.Content), summary, cmp.Or(checkComplete(before.Text(), r.Content), checkUnclipped(before.Text(), r.Content))
}
