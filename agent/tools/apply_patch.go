package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"iflow/agent/tools/internal/text"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/patch"
)

type applyPatch struct {
	Input    string `name:"input,patch" required:"true" doc:"The whole patch, from *** Begin Patch to *** End Patch."`
	Encoding string `name:"encoding" doc:"Only if not UTF-8, e.g. gbk."`
}

func (r applyPatch) validate() error {
	_, err := patch.Parse(r.Input)
	return cmp.Or(err, r.encoding().Check())
}

func (r applyPatch) encoding() text.Encoding { return text.Encoding(r.Encoding) }

func (r applyPatch) files() []patch.File {
	files, _ := patch.Parse(r.Input) // it has been validated
	return files
}

func (r applyPatch) subject() string { return strings.Join(patch.Paths(r.files()), ", ") }

func (r applyPatch) run(_ context.Context, s *Set) (chat.Result, error) { return r.apply(s, nil) }

// apply changes all the files or none. If it is given a preview, they must still be as they were in it.
func (r applyPatch) apply(s *Set, previewed []*patchedFile) (chat.Result, error) {
	return r.withDraft(s, func(d *draft) error {
		same := func(a, b *patchedFile) bool { return a.Path.Real() == b.Path.Real() && bytes.Equal(a.Before, b.Before) }
		if previewed != nil && !slices.EqualFunc(previewed, d.files, same) {
			return errors.New("a file changed while the patch was waiting; read it and try again")
		}
		var changes []workspace.Change
		for _, f := range d.files {
			if f.changed() {
				changes = append(changes, f.Change)
			}
		}
		return workspace.Commit(changes)
	})
}

func (r applyPatch) preview(j *Job) (*Preview, error) {
	p := &Preview{job: j}
	if _, err := r.withDraft(j.set, func(d *draft) error { p.patched = d.files; return nil }); err != nil {
		return nil, err
	}
	first := p.patched[0]
	p.Name, p.Before, p.After = first.Path.Name, first.Before, first.After
	return p, nil
}

// withDraft works the patch out and hands it to use, while no other edit runs.
func (r applyPatch) withDraft(s *Set, use func(*draft) error) (result chat.Result, err error) {
	s.editing.Lock()
	defer s.editing.Unlock()
	d := &draft{set: s, encoding: r.encoding()}
	defer d.close()
	for _, f := range r.files() { // every failure is told, so that one more try is enough
		summary, failure := d.take(f)
		result.Text, err = joinLines(result.Text, summary), errors.Join(err, failure)
	}
	if err == nil {
		err = use(d)
	}
	if err != nil {
		return chat.Result{}, fmt.Errorf("no file was changed, so send the whole patch again once this is mended:\n%w", err)
	}
	result.LinesAdded, result.LinesRemoved = d.added, d.removed
	return result, nil
}

// draft is the files as a patch has left them so far, in memory.
type draft struct {
	set            *Set
	encoding       text.Encoding
	files          []*patchedFile
	added, removed int
}

// patchedFile is one of them. Remove is set while it does not exist.
type patchedFile struct {
	workspace.Change
	existed bool
	origin  *patchedFile // the file that was moved here, if any
}

func (f *patchedFile) changed() bool {
	return f.Remove == f.existed || !f.Remove && (f.origin != nil || !bytes.Equal(f.Before, f.After))
}

func (d *draft) close() {
	for _, f := range d.files {
		f.Path.Close()
	}
}

// open returns a file, the same one however its path is spelled. One that is about
// to go must not be a symlink, since the policy has judged where that leads.
func (d *draft) open(name string, going bool) (*patchedFile, error) {
	path, err := d.set.workspace.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := path.Read(d.set.filter(allIgnoreFiles))
	switch i := slices.IndexFunc(d.files, func(f *patchedFile) bool { return f.Path.Real() == path.Real() }); {
	case going && path.IsSymlink():
		err = fmt.Errorf("%s: is a symlink; move or delete it with run_shell_command", path.Name)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
	case i >= 0:
		return d.files[i], path.Close()
	default:
		f := &patchedFile{Change: workspace.Change{Path: path, Before: data, After: data, Remove: err != nil}, existed: err == nil}
		d.files = append(d.files, f)
		return f, nil
	}
	path.Close()
	return nil, err
}

// take adds one file's part of the patch, and says what it does.
func (d *draft) take(part patch.File) (summary string, err error) {
	f, err := d.open(part.Path, part.Op == patch.Delete || part.MoveTo != "")
	if err != nil {
		return "", err
	}
	switch {
	case part.Op == patch.Add:
		summary, err = d.edit(f, writeFile{Content: part.New()}.apply)
	case f.Remove:
		err = errors.New("no such file; find it with glob, or create it with *** Add File")
	case part.Op == patch.Delete:
		if content, ok := text.Decode(f.After); ok {
			d.removed += len(text.Lines(text.Plain(string(content))))
		}
		summary, f.After, f.Remove = "deleted.", nil, true
	case part.Chunks != nil:
		summary, err = d.edit(f, update(part))
	}
	if err == nil && part.MoveTo != "" {
		summary, err = strings.TrimSpace(summary+" Moved to "+part.MoveTo+"."), d.move(f, part.MoveTo)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", f.Path.Name, err)
	}
	return f.Path.Name + ": " + summary, nil
}

func (d *draft) edit(f *patchedFile, apply change) (summary string, err error) {
	data, result, err := apply.to(f.After, !f.Remove, d.encoding)
	if err == nil {
		f.After, f.Remove = data, false
		d.added, d.removed = d.added+result.LinesAdded, d.removed+result.LinesRemoved
	}
	return result.Text, err
}

func (d *draft) move(from *patchedFile, name string) error {
	to, err := d.open(name, true)
	switch {
	case err != nil || to == from:
		return err
	case !to.Remove:
		return fmt.Errorf("%s exists; to replace it, delete it earlier in the patch", to.Path.Name)
	}
	if to.origin = cmp.Or(from.origin, from); to.origin.existed {
		to.Like, err = to.origin.Path.Stat()
	}
	to.After, to.Remove = from.After, false
	from.After, from.Remove, from.origin, from.Like = nil, true, nil, nil
	return err
}

// update returns the change that a file's chunks make.
func update(part patch.File) change {
	return func(before text.File, _ bool) (text.File, string, error) {
		after, matches, err := before.Patch(part.Chunks)
		if m, ok := errors.AsType[*text.Mismatch](err); ok && m.Sought != "" {
			err = fmt.Errorf("%w. %s", err, nearest(before, m.Sought))
		}
		summary := "changed at line " + lineNumbers(matches) + "."
		if slices.ContainsFunc(matches, func(m text.Match) bool { return m.Loose }) {
			summary += " The patch differed from the file in whitespace or punctuation, so check the new lines' indentation."
		}
		return after, summary, cmp.Or(err, checkComplete(part.Old(), part.New()))
	}
}

// patchDiff returns a unified diff in which every file has a header, also one that
// has no lines to show.
func patchDiff(files []*patchedFile, encoding text.Encoding) string {
	var out strings.Builder
	for _, f := range files {
		movedHere := func(to *patchedFile) bool { return to.origin == f && !to.Remove && !to.existed }
		if !f.changed() || f.Remove && slices.ContainsFunc(files, movedHere) {
			continue
		}
		name, old := f.Path.Name, f.Before
		fmt.Fprintf(&out, "diff --git a/%s b/%s\n", name, name)
		switch {
		case f.Remove:
			out.WriteString("deleted file\n")
		case f.origin != nil:
			fmt.Fprintf(&out, "moved from %s\n", f.origin.Path.Name)
			if !f.existed {
				old = f.origin.Before
			}
		case !f.existed:
			out.WriteString("new file\n")
		}
		before, wasText := encoding.Decode(old)
		if after, isText := encoding.Decode(f.After); wasText && isText {
			out.WriteString(udiff.Unified("a/"+name, "b/"+name, string(before), string(after)))
		}
	}
	return out.String()
}
