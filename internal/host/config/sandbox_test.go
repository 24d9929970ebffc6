package config

import "testing"

func TestSeatbeltProfileVariableBeatsTheSetting(t *testing.T) {
	m := newMachine(t, userFile, `{"tools": {"sandbox": "strict-open"}}`)
	for variable, want := range map[string]string{"": "strict-open", "restrictive-closed": "restrictive-closed"} {
		if got := m.load("SEATBELT_PROFILE=" + variable).SandboxVariables.SeatbeltProfile; got != want {
			t.Errorf("the profile is %q, want %q", got, want)
		}
	}
}
