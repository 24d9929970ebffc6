// Package layering holds the test of which folders may import which.
package layering

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// rule says what the packages in some folders may import, directly or not. It
// names what is allowed, so a new package is shut out until it is put in such a folder.
type rule struct {
	folders, may string
	// direct limits the rule to a package's own imports.
	direct bool
}

const guestSide = "internal/shared internal/guest agent profiles "

var rules = []rule{
	{folders: guestSide + "cmd/iflow-guest", may: guestSide},
	{folders: "agent", may: "agent internal/shared/chat internal/shared/ignore internal/shared/patch internal/shared/paths internal/shared/untrusted internal/shared/hint internal/shared/lazy internal/shared/outflow"},
	{folders: "internal/shared", may: "internal/shared agent"},
	{folders: "internal/host", may: guestSide + "internal/host runner images mounts checkpoint ."},
	{folders: "internal/host/session internal/host/policy internal/host/model", may: "internal/shared agent internal/host/session internal/host/policy " +
		"internal/host/model internal/host/addons/hooks internal/host/addons/agents internal/host/addons/matter internal/host/program internal/host/notice internal/host/workspace/rules"},
	{folders: "runner images mounts checkpoint", may: "internal/shared internal/guest/native internal/host/workspace internal/host/project internal/host/program internal/host/disk " +
		"internal/guest/pod internal/host/remote internal/host/guests internal/host/userenv runner images mounts checkpoint profiles ."},
	{folders: "internal/host/config", may: "internal/shared agent mounts internal/host/config internal/host/project internal/host/workspace internal/host/program internal/host/disk " +
		"internal/guest/pod internal/host/remote internal/host/egress/login internal/host/policy internal/host/addons/commands internal/host/addons/extension internal/host/addons/hooks " +
		"internal/host/addons/matter internal/host/addons/skills internal/host/addons/agents"},
	{folders: "internal/host/workspace/rules", may: "internal/shared"},
	// Front ends call task. Of the rest they have only the types that it hands them.
	{folders: "internal/ui", direct: true, may: "internal/ui internal/shared internal/host/task " +
		"internal/host/config internal/host/session internal/host/policy internal/host/project checkpoint"},
	{folders: "cmd", may: guestSide + "internal runner images mounts checkpoint ."},
}

// interfaces are the libraries that only the front ends may use.
var interfaces = []string{"github.com/spf13/cobra", "charm.land/"}

func within(pkg, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool {
		return pkg == strings.TrimSuffix("iflow/"+folder, "/.") || strings.HasPrefix(pkg, "iflow/"+folder+"/")
	})
}

// violations returns the imports of a package that the rules forbid.
func violations(pkg string, imports, deps []string) (forbidden []string) {
	for _, dep := range deps {
		ofInterface := slices.ContainsFunc(interfaces, func(prefix string) bool { return strings.HasPrefix(dep, prefix) })
		breaks := func(r rule) bool {
			return within(pkg, r.folders) && strings.HasPrefix(dep+"/", "iflow/") && !within(dep, r.may) && (!r.direct || slices.Contains(imports, dep))
		}
		if slices.ContainsFunc(rules, breaks) || ofInterface && !within(pkg, "internal/ui cmd/iflow hack") {
			forbidden = append(forbidden, dep)
		}
	}
	return forbidden
}

func TestImports(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "iflow/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var packages []string
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, ";")
		pkg := fields[0]
		if packages = append(packages, pkg); within(pkg, "internal") && !within(pkg, "internal/guest internal/host internal/shared internal/ui") {
			t.Errorf("%s is on no side of the sandbox", pkg)
		}
		private := pkg == "iflow" || within(pkg, "hack") || strings.Contains(strings.TrimPrefix(pkg, "iflow/"), "/internal/")
		if !private && !strings.Contains(string(page), path.Base(pkg)+"`") {
			t.Errorf("docs/architecture.md does not say what %s is for", pkg)
		}
		if forbidden := violations(pkg, strings.Fields(fields[1]), strings.Fields(fields[2])); forbidden != nil {
			t.Errorf("%s imports %s", pkg, strings.Join(forbidden, ", "))
		}
	}
	for _, r := range rules {
		for _, folder := range strings.Fields(r.folders) {
			if !slices.ContainsFunc(packages, func(pkg string) bool { return within(pkg, folder) }) {
				t.Errorf("there is no %s, so its rule is out of date", folder)
			}
		}
	}
}

func TestANewHostPackageIsShutOutOfTheGuest(t *testing.T) {
	for dep, forbidden := range map[string]bool{"iflow/internal/host/new": true, "iflow/new": true, "iflow/internal/shared/new": false} {
		if got := violations("iflow/cmd/iflow-guest", nil, []string{dep}); (got != nil) != forbidden {
			t.Errorf("importing %s gave %q", dep, got)
		}
	}
}
