package policy

import (
	"slices"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/patch"
)

// PatchedFile is one path that a patch names, as the calls of other tools that would
// do the same to it. Rules and hooks that were written for those hold for it too.
type PatchedFile struct {
	// Replace and Write have the chunks' text, joined. Patch has the file's part of the input.
	Replace, Write, Patch Call
	// Op is Add for where a file is moved to, and Delete for where it was.
	Op    patch.Op
	Moves bool
}

// PatchedFiles returns those of a call of apply_patch, and nil for any other.
func (c Call) PatchedFiles() (files []PatchedFile) {
	if !c.is(PatchTool) {
		return nil
	}
	input, _ := c.Args["input"].(string)
	parts, _ := patch.Parse(input) // a call that fails here is never run
	for _, part := range parts {
		add := func(op patch.Op, path, old, text string) {
			as := func(tool string, args map[string]any) Call {
				args["file_path"] = path
				return Call{Tool: tool, Effect: chat.Edits, Subject: path, Args: args, Agent: c.Agent}
			}
			files = append(files, PatchedFile{Op: op, Moves: part.MoveTo != "",
				Replace: as(ReplaceTool, map[string]any{"old_string": old, "new_string": text}),
				Write:   as(WriteTool, map[string]any{"content": text}),
				Patch:   as(PatchTool, map[string]any{"input": part.Source})})
		}
		if part.MoveTo == "" {
			add(part.Op, part.Path, part.Old(), part.New())
			continue
		}
		add(patch.Delete, part.Path, part.Old(), part.New())
		add(patch.Add, part.MoveTo, part.Old(), part.New())
	}
	return files
}

// Files returns the paths that an edit names, as they are written.
func (c Call) Files() (paths []string) {
	if c.Effect == chat.Edits && !c.is(PatchTool) {
		return []string{c.Subject}
	}
	for _, f := range c.PatchedFiles() {
		paths = append(paths, f.Replace.Subject)
	}
	return paths
}

// judgePatch gives the strictest of the verdicts on a patch's files.
func (p Policy) judgePatch(c Call) Decision {
	files := c.PatchedFiles()
	verdict := Decision{Outcome: Deny, Reason: "the patch names no file"}
	for i, f := range files {
		d := p.limit(f.Replace, p.judgePatched(f))
		// The host makes these edits, and cannot make them as one with the sandbox's.
		if place := p.Place(f.Replace); d.Outcome != Deny && place != Elsewhere && place != p.Place(c) {
			d = Decision{Outcome: Deny, Reason: "a plan or iflow's settings can be neither moved nor deleted, and need a patch of their own"}
		}
		if d.Outcome == Deny && len(files) > 1 {
			d.Reason = f.Replace.Subject + ": " + d.Reason
		}
		if i == 0 || d.Outcome < verdict.Outcome || d.Outcome == verdict.Outcome && verdict.Rule == nil && d.Rule != nil {
			verdict = d
		}
	}
	return verdict
}

// judgePatched judges a file as a call of replace. A rule for apply_patch can tighten
// that, and can loosen what the mode or a rule for both tools has said. So can one for
// write_file, if the file is added. Deleting is writing too, and moving is also reading.
func (p Policy) judgePatched(f PatchedFile) Decision {
	fits := func(r *Rule, c Call) bool { return r.covers(c) && r.matches(p.views(c), false) }
	if p.core != nil && !slices.ContainsFunc(p.core, func(r *Rule) bool { return fits(r, f.Replace) || fits(r, f.Patch) }) {
		return p.narrowedTo(f.Replace).outsideCore(f.Replace.Subject)
	}
	p.core = nil
	judge := func(c Call) Decision { return p.narrowedTo(c).judge(p.views(c), p.byMode(c)) }
	d := judge(f.Replace)
	also := func(c Call, mayLoosen bool) {
		switch other := judge(c); {
		case other.Rule == nil:
		case other.Outcome < Allow && other.Outcome <= d.Outcome && !fits(other.Rule, f.Replace),
			other.Outcome > d.Outcome && mayLoosen && (d.Rule == nil || fits(d.Rule, c)):
			d = other
		}
	}
	also(f.Patch, true)
	if f.Op != patch.Update {
		also(f.Write, f.Op == patch.Add && !f.Moves)
	}
	if path := f.Replace.Subject; f.Op == patch.Delete && f.Moves {
		also(Call{Tool: "read_file", Effect: chat.Reads, Subject: path, Args: map[string]any{"file_path": path}, Agent: f.Replace.Agent}, false)
	}
	return d
}

// offersPatches is [Policy.Offers] for apply_patch, which stands in for replace.
func (p Policy) offersPatches() bool {
	replace, patch := Call{Tool: ReplaceTool}, Call{Tool: PatchTool}
	if p.core != nil && !slices.ContainsFunc(p.core, func(r *Rule) bool { return r.covers(replace) || r.covers(patch) }) {
		return false
	}
	denied := func(c, other Call) bool {
		r := p.blanketDenial(c)
		return r != nil && (!r.covers(other) || p.blanketDenial(other) != nil)
	}
	return !denied(replace, patch) && !denied(patch, replace)
}
