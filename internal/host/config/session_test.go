package config

import "testing"

func TestLastingApprovalsCanBeWithheld(t *testing.T) {
	const saved = "[[rule]]\ntoolName = 'write_file'\ndecision = 'allow'\npriority = 950\n"
	for settings, want := range map[string]struct{ eachTime, offersAlways, obeysSaved bool }{
		`{}`:                                     {false, true, true},
		`{"disableAlwaysAllow": true}`:           {true, true, false},
		`{"enablePermanentToolApproval": false}`: {false, false, true},
	} {
		m := newMachine(t, userFile, `{"security": `+settings+`}`, "home/.iflow/policies/auto-saved.toml", saved)
		c := m.load()
		p, _, err := c.Policy()
		m.must(err)
		opts := c.Session(p)
		if opts.AskEachTime != want.eachTime || (opts.ApprovalsFile != "") != want.offersAlways || p.ReadOnlyWorkspace() == want.obeysSaved {
			t.Errorf("%s: asks each time: %t; saves in %q; nothing may change: %t", settings, opts.AskEachTime, opts.ApprovalsFile, p.ReadOnlyWorkspace())
		}
	}
}

func TestSeatbeltProfileVariableBeatsTheSetting(t *testing.T) {
	m := newMachine(t, userFile, `{"tools": {"sandbox": "strict-open"}}`)
	for variable, want := range map[string]string{"": "strict-open", "restrictive-closed": "restrictive-closed"} {
		if got := m.load("SEATBELT_PROFILE=" + variable).SandboxVariables.SeatbeltProfile; got != want {
			t.Errorf("the profile is %q, want %q", got, want)
		}
	}
}
