package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/project/state"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// snapshotVersion is the format of a stored [Snapshot].
const snapshotVersion = 1

// Choice is an answer to the question of trust, as trustedFolders.json spells it.
type Choice string

// The choices. Each covers all that lies beneath the folder.
const (
	Folder Choice = "TRUST_FOLDER"
	Parent Choice = "TRUST_PARENT"
	Refuse Choice = "DO_NOT_TRUST"
)

// Rule is a choice for a folder.
type Rule struct {
	Path   string
	Choice Choice
	// Origin is the file and line.
	Origin string
}

// scope returns the real path of the folder that the rule covers.
func (r Rule) scope() string {
	if r.Choice == Parent {
		return paths.Real(filepath.Dir(filepath.Clean(r.Path)))
	}
	return paths.Real(filepath.Clean(r.Path))
}

// Store is the user's decisions. Its methods take folders as real paths.
type Store struct {
	State state.Dir
	// Peer is Gemini's trustedFolders.json, which is read but never written.
	Peer string
}

func (s Store) file() string { return filepath.Join(string(s.State), "trustedFolders.json") }

func (s Store) snapshotFile(dir string) string {
	return filepath.Join(string(s.State), "trust", state.Hash(dir)+".json")
}

// Rules returns the peer's rules and then iflow's.
func (s Store) Rules() (rules []Rule, err error) {
	for _, path := range []string{s.Peer, s.file()} {
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		more, err := parseRules(path, data)
		if err != nil {
			return nil, err
		}
		rules = append(rules, more...)
	}
	return rules, nil
}

func parseRules(path string, data []byte) (rules []Rule, err error) {
	doc, err := jsonc.Parse(path, data)
	if err != nil {
		return nil, err
	}
	for _, m := range doc.Root().Members {
		choice, _ := m.Value.Value.(hujson.Literal)
		rule := Rule{jsonc.Name(&m), Choice(choice.String()), fmt.Sprintf("%s:%d", path, doc.Line(&m.Value))}
		if !slices.Contains([]Choice{Folder, Parent, Refuse}, rule.Choice) {
			return nil, hint.Errorf("%s: %s: not a level of trust", rule.Origin, rule.Path).Try("write %s, %s or %s", Folder, Parent, Refuse)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// governing returns the rule whose folder is nearest to dir. Between equals, one
// that names that folder beats one that names its child, and then the later wins.
func governing(rules []Rule, dir string) (best Rule, found bool) {
	nearest := 0
	for _, rule := range rules {
		scope := rule.scope()
		nearness := 2 * len(scope)
		if rule.Choice != Parent {
			nearness++
		} else if paths.Within(dir, paths.Real(rule.Path)) {
			nearness = 2*len(paths.Real(rule.Path)) + 1
		}
		if paths.Within(dir, scope) && nearness >= nearest {
			best, found, nearest = rule, true, nearness
		}
	}
	return best, found
}

// Judge gives the verdict on dir, whose files are now as in snapshot. A folder
// that a rule trusts is bound to the files that it has when it is first judged.
func (s Store) Judge(dir string, snapshot Snapshot) (Verdict, error) {
	verdict := Verdict{Snapshot: snapshot}
	rules, err := s.Rules()
	rule, found := governing(rules, dir)
	if !found {
		return verdict, err
	}
	verdict.Origin, verdict.Level = rule.Origin, Distrusted
	if rule.Choice == Refuse {
		return verdict, nil
	}
	agreed, err := state.Load[Snapshot](s.snapshotFile(dir), snapshotVersion)
	if errors.Is(err, fs.ErrNotExist) {
		agreed, err = snapshot, s.Bind(dir, snapshot)
	} else if err == nil && agreed.upgrade(snapshot) {
		err = s.Bind(dir, agreed)
	}
	if err != nil {
		return verdict, err
	}
	verdict.Level, verdict.bound, verdict.accepted = Trusted, true, map[string]string{}
	maps.Copy(verdict.accepted, agreed.Definitions)
	if verdict.Changes = snapshot.since(agreed); verdict.Changes != nil {
		verdict.Level = Changed
	}
	return verdict, nil
}

// Bind records the files of dir that the user has agreed to. It trusts nothing.
func (s Store) Bind(dir string, snapshot Snapshot) error {
	return state.Save(s.snapshotFile(dir), snapshotVersion, snapshot)
}

// Decide records a choice for dir, made on seeing snapshot.
func (s Store) Decide(dir string, choice Choice, snapshot Snapshot) error {
	if choice != Refuse {
		if err := s.Bind(dir, snapshot); err != nil {
			return err
		}
	}
	return jsonc.Edit(s.file(), func(doc *jsonc.Document) error {
		doc.Set([]string{dir}, hujson.String(string(choice)))
		return nil
	})
}

// Forget removes iflow's own rule for dir. The snapshot stays, so that another
// rule which covers dir does not take changed files for new ones.
func (s Store) Forget(dir string) error {
	return jsonc.Edit(s.file(), func(doc *jsonc.Document) error {
		for _, m := range slices.Clone(doc.Root().Members) {
			if name := jsonc.Name(&m); paths.Real(filepath.Clean(name)) == dir {
				doc.Delete(name)
			}
		}
		return nil
	})
}
