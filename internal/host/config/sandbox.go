package config

import (
	"cmp"
	"strings"

	"iflow/internal/shared/lazy"
	"iflow/mounts"
)

// AutoWorkspace leaves the kind of workspace to iflow.
const AutoWorkspace = "auto"

// SandboxChoice says whether there is a sandbox, and of which kind.
type SandboxChoice struct {
	Off bool
	// Provider is in lower case, or empty for automatic. It may name none that exists.
	Provider string
	// Profile is the Seatbelt profile that stood in the provider's place, if one
	// did. SEATBELT_PROFILE beats it.
	Profile string
}

var seatbeltProfile = lazy.Regexp(`^(permissive|restrictive|strict)-(open|closed|proxied)$`)

// UnmarshalText reads a boolean, a provider or a Seatbelt profile.
func (s *SandboxChoice) UnmarshalText(text []byte) error {
	word := strings.ToLower(string(text))
	switch on, isBool := parseBool(word); {
	case isBool, word == "none": // the runner's name for no sandbox
		*s = SandboxChoice{Off: !on}
	case seatbeltProfile().MatchString(word):
		*s = SandboxChoice{Provider: "sandbox-exec", Profile: word}
	default:
		*s = SandboxChoice{Provider: word}
	}
	return nil
}

// MarshalText writes what [SandboxChoice.UnmarshalText] reads.
func (s SandboxChoice) MarshalText() ([]byte, error) {
	if s.Off {
		return []byte("false"), nil
	}
	return []byte(cmp.Or(s.Profile, s.Provider, "true")), nil
}

// over returns s, with the provider of a weaker layer if it names none.
func (s SandboxChoice) over(weaker SandboxChoice) SandboxChoice {
	if s.Provider == "" || s.Provider == weaker.Provider && s.Profile == "" {
		s.Provider, s.Profile = weaker.Provider, weaker.Profile
	}
	return s
}

// requirement is the system file's word on the sandbox.
type requirement struct {
	choice SandboxChoice
	origin string // empty if it has none
}

func (r requirement) admits(s SandboxChoice) bool {
	if r.origin == "" || r.choice.Off {
		return true
	}
	return !s.Off && (r.choice.Provider == "" || s.over(r.choice) == r.choice)
}

// SandboxVariables act on the host, so only the real environment sets them.
type SandboxVariables struct {
	Mounts          string `env:"SANDBOX_MOUNTS"`
	Flags           string `env:"SANDBOX_FLAGS"`
	Env             string `env:"SANDBOX_ENV"`
	Ports           string `env:"SANDBOX_PORTS"`
	SetUIDGID       string `env:"SANDBOX_SET_UID_GID"`
	SeatbeltProfile string `env:"SEATBELT_PROFILE"`
	BuildFlags      string `env:"BUILD_SANDBOX_FLAGS"`
	// Build is BUILD_SANDBOX.
	Build bool
	// ProxyCommand also has the GEMINI_ spelling.
	ProxyCommand string `env:"IFLOW_SANDBOX_PROXY_COMMAND"`
}

// hostOnly reports whether an env file may not set a variable.
func hostOnly(name string) bool {
	for _, prefix := range []string{"SANDBOX_", "SEATBELT_", "BUILD_SANDBOX", "IFLOW_CLI_", "GEMINI_CLI_"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.HasSuffix(name, "_SANDBOX_PROXY_COMMAND")
}

// Inside returns what the guest calls a path of the host's.
func (c *Config) Inside(path string) string {
	if c.Sandbox.Choice.Off {
		return path
	}
	return mounts.Inside(path)
}
