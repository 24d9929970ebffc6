package stage

import (
	"slices"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/stage/internal/tree"
)

// Reveal goes on under a care that hides less. What is no longer a secret counts as just
// written by the user, so the next [Stage.Sync] judges it again and raises it.
func (s *Stage) Reveal(care Care) {
	if s.Ready() != nil {
		return // the next sync fails
	}
	before := s.care.Hidden
	s.care = care
	for _, p := range s.pairs {
		still := p.names(care.Hidden)
		for name := range p.hidden {
			// One that the user has renamed is a secret for no reason that care would know.
			if _, byName := rules.Secret(name); slices.Contains(still, name) || !byName && !slices.Contains(before, p.folder.Abs(name)) {
				continue
			}
			delete(p.hidden, name)
			for _, inner := range append(p.folder.Beneath(name), name) {
				a := p.agreed[inner]
				delete(p.secrets, identity(p.folder.At(inner)))
				delete(p.blanks, identity(a.Stage))
				a.Folder, a.Hidden = tree.Entry{}, false
				p.agree(inner, a)
				p.pending[inner] = true
			}
		}
		p.hide(care.Hidden)
	}
}
