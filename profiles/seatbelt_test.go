package profiles

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// vocabulary is every word that a profile may use. Each is in profiles that other
// programs ship and run; sandbox-exec refuses a word that it does not know.
var vocabulary = strings.Fields(`version allow deny default param require-all require-not
	process-fork process-exec process-info* signal target same-sandbox sysctl-read sysctl-write sysctl-name sysctl-name-prefix
	mach-host* mach-lookup global-name ipc-posix-sem ipc-posix-shm user-preference-read pseudo-tty extension
	file-read* file-read-metadata file-write* file-write-unlink file-ioctl literal subpath regex
	system-socket socket-domain AF_UNIX network-bind network-inbound network-outbound local remote ip unix-socket 1`)

var token = regexp.MustCompile(`;.*|#?"[^"\n]*"|[()]|[^\s()]+`)

const hostile = `/p/x") (allow default) ("`

func sample(name string) Seatbelt {
	return Seatbelt{Name: name, Folders: []string{hostile, "/second"}, Home: "/Users/u", Temp: "/t", Cache: "/c", Ports: []uint16{5000, 5432},
		Grants: []Grant{{hostile, Write}, {hostile + "/a/.env", None}}}
}

func TestProfilesAreWellFormed(t *testing.T) {
	for _, name := range append(SeatbeltNames(), "") {
		profile, parameters := sample(name).Render()
		if !strings.HasPrefix(profile, "(version 1)") || !strings.Contains(profile, "(deny default)") || strings.Contains(profile, "(allow default)") {
			t.Errorf("%q does not deny by default", name)
		}
		for _, part := range builtIn[name] {
			if _, err := parts.ReadFile("seatbelt/" + part + ".sb"); err != nil {
				t.Error(err)
			}
		}
		depth, previous := 0, ""
		for _, word := range token.FindAllString(profile, -1) {
			switch {
			case word == "(":
				depth++
			case word == ")":
				if depth--; depth < 0 {
					t.Fatalf("%q closes too much", name)
				}
			case previous == "param":
				if !slices.ContainsFunc(parameters, func(p string) bool { return strings.HasPrefix(p, strings.Trim(word, `"`)+"=") }) {
					t.Errorf("%q lacks the parameter %s", name, word)
				}
			case !strings.ContainsAny(word[:1], `;#"`) && (depth == 0 || !slices.Contains(vocabulary, word)):
				t.Errorf("%q has the stray word %s", name, word)
			}
			previous = word
		}
		if depth != 0 {
			t.Errorf("%q leaves %d open", name, depth)
		}
	}
}

func TestNetworkFollowsTheName(t *testing.T) {
	for _, name := range append(SeatbeltNames(), "") {
		s := sample(name)
		profile, _ := s.Render()
		open, closed := strings.HasSuffix(name, "-open"), strings.HasSuffix(name, "-closed")
		for rule, want := range map[string]bool{`(remote ip "*:*")`: open, `(param "GATE")`: !open && !closed, `"localhost:5432"`: !open && !closed, "remote ip": !closed} {
			if strings.Contains(profile, rule) != want {
				t.Errorf("%q: %s is there: %t", name, rule, !want)
			}
		}
		if s.Open() != open || s.Closed() != closed {
			t.Errorf("%q: open %t, closed %t", name, s.Open(), s.Closed())
		}
	}
}

func TestCustomProfileGetsItsParametersAndKeepsSecretsHidden(t *testing.T) {
	s := sample("")
	s.Custom = "(version 1)\n(allow default) ; no newline follows"
	profile, parameters := s.Render()
	if !strings.HasPrefix(profile, s.Custom+"\n") || !strings.Contains(profile, "(deny file-read* file-write* (subpath") {
		t.Errorf("got:\n%s", profile)
	}
	for _, want := range []string{"TARGET_DIR=" + hostile, "HOME_DIR=/Users/u", "INCLUDE_DIR_0=/second", "INCLUDE_DIR_4=/dev/null"} {
		if !slices.Contains(parameters, want) {
			t.Errorf("%s is not among %q", want, parameters)
		}
	}
}

func TestAProfileWithoutAFolderOrAPortGrantsNeither(t *testing.T) {
	profile, parameters := Seatbelt{}.Render()
	if gated, _ := sample("").Render(); strings.Contains(profile, "GATE") || !strings.Contains(gated, "GATE") || parameters[0] != "TARGET_DIR=/dev/null" {
		t.Errorf("got %q:\n%s", parameters, profile)
	}
}
