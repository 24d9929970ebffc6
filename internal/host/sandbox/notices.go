package sandbox

import (
	"iflow/internal/host/workspace/audit"
	"iflow/runner"
)

// warn tells the user something, once.
func (b *Box) warn(text string) {
	b.mu.Lock()
	repeated := b.warned[text] || b.muted
	b.warned[text] = true
	b.mu.Unlock()
	if !repeated {
		b.Warn(b.Config.Redact(text))
	}
}

func (b *Box) mute() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.muted = true
}

// tell tells the user something, and the model with its next result.
func (b *Box) tell(text string) {
	const maxNotes = 10
	b.warn(text)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.notes) < maxNotes {
		b.notes = append(b.notes, text)
	}
}

func (b *Box) found(prefix string, findings []audit.Finding) {
	for _, finding := range findings {
		b.tell(prefix + finding.String())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.report.Quarantined = append(b.report.Quarantined, findings...)
}

func (b *Box) warnOfGaps(plan *runner.Plan) {
	switch {
	case !plan.Provider.Confines:
		b.warn("the sandbox is off: commands can read, change and send whatever you can")
	case !plan.Provider.HidesProcesses && b.keyInEnvironment():
		b.warn(plan.Provider.Name + " may not keep commands from reading iflow's environment, which holds your key\n" +
			"hint: keep the key in " + b.Config.UserFile() + " instead")
	}
}
