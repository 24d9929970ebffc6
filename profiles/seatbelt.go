package profiles

import (
	"embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

//go:embed seatbelt/*.sb
var parts embed.FS

// builtIn lists the parts of each profile, after the base. The default has no name.
var builtIn = map[string][]string{
	"":                    {"read-system", "network-gate"},
	"permissive-open":     {"read-all", "services", "network-open"},
	"permissive-proxied":  {"read-all", "services", "network-gate"},
	"permissive-closed":   {"read-not-home", "services"},
	"restrictive-open":    {"read-not-home", "network-open"},
	"restrictive-proxied": {"read-not-home", "network-gate"},
	"restrictive-closed":  {"read-system"},
	"strict-open":         {"read-system", "network-open"},
	"strict-proxied":      {"read-system", "network-gate"},
}

// SeatbeltNames returns the names of the built-in profiles.
func SeatbeltNames() []string { return slices.Sorted(maps.Keys(builtIn))[1:] }

// Seatbelt describes a profile for sandbox-exec.
type Seatbelt struct {
	// Name is a built-in profile, or empty for the default.
	Name string
	// Custom, if set, is the text of the user's own, which takes its place.
	Custom string

	// Folders is the workspace, with the working directory first.
	Folders           []string
	Home, Temp, Cache string
	Grants            []Grant
	// Ports may be called on the loopback. The first is the gate's.
	Ports []uint16
}

// Open reports whether the profile lets commands use the network directly.
func (s Seatbelt) Open() bool { return slices.Contains(builtIn[s.Name], "network-open") }

// Closed reports whether the profile has no network, not even the gate.
func (s Seatbelt) Closed() bool { return s.Custom == "" && !s.Open() && !s.gated() }

func (s Seatbelt) gated() bool {
	return s.Custom != "" || slices.Contains(builtIn[s.Name], "network-gate")
}

// Render returns the profile's text and its parameters, as NAME=value. No path
// is ever part of the text, so none needs quoting. Without a folder the profile
// has no workspace, and without a port it has no gate.
func (s Seatbelt) Render() (profile string, parameters []string) {
	// Profiles written for Gemini CLI expect five beside the first.
	folders := slices.Concat(s.Folders, slices.Repeat([]string{"/dev/null"}, 6))
	r := &rendering{parameters: []string{"TARGET_DIR=" + folders[0], "HOME_DIR=" + s.Home, "TMP_DIR=" + s.Temp, "CACHE_DIR=" + s.Cache}}
	if len(s.Ports) > 0 {
		r.parameters = append(r.parameters, fmt.Sprintf("GATE=localhost:%d", s.Ports[0]))
	}
	for i, dir := range folders[1:6] {
		r.parameters = append(r.parameters, fmt.Sprintf("INCLUDE_DIR_%d=%s", i, dir))
	}

	names := append([]string{"base"}, builtIn[s.Name]...)
	if s.Custom != "" {
		names = []string{"network-gate"}
		r.text.WriteString(s.Custom + "\n")
	}
	for _, name := range names {
		if name == "network-gate" && len(s.Ports) == 0 {
			continue
		}
		part, _ := parts.ReadFile("seatbelt/" + name + ".sb") // a test renders every profile
		r.text.WriteString(string(part) + "\n")
	}
	if s.gated() && len(s.Ports) > 0 {
		for _, port := range s.Ports[1:] {
			fmt.Fprintf(&r.text, "(allow network-outbound (remote ip \"localhost:%d\"))\n", port)
		}
	}
	r.grant(s.Grants)
	return r.text.String(), r.parameters
}

type rendering struct {
	text       strings.Builder
	parameters []string
}

// rule writes a rule about a path, which it passes as a parameter.
func (r *rendering) rule(action, filter, file string) {
	name := fmt.Sprintf("PATH_%d", len(r.parameters))
	r.parameters = append(r.parameters, name+"="+file)
	fmt.Fprintf(&r.text, "(%s (%s (param %q)))\n", action, filter, name)
}

func (r *rendering) grant(grants []Grant) {
	var writable []string
	pinned := map[string]bool{}
	for _, g := range grants {
		switch g.Access {
		case None:
			r.rule("deny file-read* file-write*", "subpath", g.Path)
		case Read:
			r.rule("allow file-read*", "subpath", g.Path)
			r.rule("deny file-write*", "subpath", g.Path)
		case Write:
			r.rule("allow file-read* file-write*", "subpath", g.Path)
			writable = append(writable, g.Path+"/")
		}
		// Rules go by name, so renaming a folder would free all that is in it.
		for dir := g.Path; slices.ContainsFunc(writable, func(w string) bool { return strings.HasPrefix(dir+"/", w) }); dir = path.Dir(dir) {
			pinned[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(pinned)) {
		r.rule("deny file-write-unlink", "literal", dir)
	}
}
