package tools

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/aymanbagabas/go-udiff"

	"iflow/agent/tools/internal/text"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
)

// Preview is an edit that has been worked out but not made.
type Preview struct {
	// Name is the file, relative to the working directory if it lies there. Of a
	// patch's files it is the first.
	Name          string
	Before, After []byte

	job    *Job
	result chat.Result
	// patched is all the files of a patch.
	patched []*patchedFile
}

// Preview works out what an edit would do, and changes nothing.
func (j *Job) Preview() (*Preview, error) {
	if r, ok := j.request.(applyPatch); ok {
		return r.preview(j)
	}
	e, ok := j.request.(editor)
	if !ok {
		return nil, errors.New("the call is not an edit")
	}
	p := &Preview{job: j}
	var err error
	p.result, err = j.set.withFile(e.subject(), func(file *workspace.Path, old []byte, exists bool) (result chat.Result, err error) {
		p.Name, p.Before = file.Name, old
		p.After, result, err = change(e.apply).to(old, exists, e.encoding())
		result.Text = file.Name + ": " + result.Text
		return result, err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Diff returns the edit as a unified diff. That of a patch has git's headers.
func (p *Preview) Diff() string {
	encoding := p.job.request.(interface{ encoding() text.Encoding }).encoding()
	if p.patched != nil {
		return patchDiff(p.patched, encoding)
	}
	before, _ := encoding.Decode(p.Before)
	after, _ := encoding.Decode(p.After)
	return udiff.Unified(p.Name, p.Name, string(before), string(after))
}

// Apply makes exactly that edit, or none if the file has changed since.
func (p *Preview) Apply() chat.Result {
	if r, ok := p.job.request.(applyPatch); ok {
		return p.job.conclude(r.apply(p.job.set, p.patched))
	}
	return p.job.conclude(p.job.set.withFile(p.Name, func(file *workspace.Path, old []byte, _ bool) (chat.Result, error) {
		if !bytes.Equal(old, p.Before) {
			return chat.Result{}, fmt.Errorf("%s changed while the edit was waiting; read it and try again", file.Name)
		}
		if err := file.Write(p.After); err != nil {
			return chat.Result{}, err
		}
		return p.result, nil
	}))
}
