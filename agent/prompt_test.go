package agent

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

func briefFor(t *testing.T, setting chat.Setting) chat.Brief {
	t.Helper()
	a := New(new(fakeHost), setting, nil)
	t.Cleanup(a.Close)
	return a.brief
}

func TestPromptSuitsModelAndUser(t *testing.T) {
	for _, small := range []bool{false, true} {
		for _, on := range []bool{false, true} {
			for words, setting := range map[[2]string]chat.Setting{
				{"`replace`", "`apply_patch`"}:     {Model: chat.ModelTraits{Small: small, Patches: on}},
				{"walked away", "at the terminal"}: {Model: chat.ModelTraits{Small: small}, Attended: on},
			} {
				prompt := systemPrompt(setting)
				if strings.Contains(prompt, words[0]) == on || strings.Contains(prompt, words[1]) != on || strings.Contains(prompt, "{") {
					t.Errorf("%+v: want the fitting one of %q, and no blank, in:\n%s", setting, words, prompt)
				}
			}
		}
	}
}

// The slow tests count its tokens with a real server. Here it is only kept from growing.
func TestSmallBriefIsShort(t *testing.T) {
	const limit = 3200
	for _, patches := range []bool{false, true} {
		brief := briefFor(t, chat.Setting{Dir: "/work", Sandboxed: true, Attended: true, Model: chat.ModelTraits{Small: true, Patches: patches}})
		if data, err := json.Marshal(brief); err != nil || len(data) > limit {
			t.Errorf("patches %v: the brief has %d bytes, want at most %d; error %v", patches, len(data), limit, err)
		}
	}
}

func TestShortToolsAgreeWithTheFullOnes(t *testing.T) {
	type schema struct {
		Properties map[string]struct{ Type string }
		Required   []string
	}
	schemas := func(traits chat.ModelTraits) map[string]schema {
		all := map[string]schema{}
		for _, tool := range briefFor(t, chat.Setting{Attended: true, Model: traits}).Tools {
			var s schema
			if err := json.Unmarshal(tool.Parameters, &s); err != nil {
				t.Fatal(tool.Name, err)
			}
			all[tool.Name] = s
		}
		return all
	}
	for _, patches := range []bool{false, true} {
		full, short := schemas(chat.ModelTraits{Patches: patches}), schemas(chat.ModelTraits{Patches: patches, Small: true})
		if len(short) != len(shortTools)-1 { // a model has one of the two editing tools
			t.Errorf("patches %v: the short tools are %v", patches, short)
		}
		for name, s := range short {
			if !slices.Equal(s.Required, full[name].Required) {
				t.Errorf("%s requires %q, want %q", name, s.Required, full[name].Required)
			}
			for param, p := range s.Properties {
				if want, ok := full[name].Properties[param]; !ok || p != want {
					t.Errorf("%s has no parameter %s of type %q", name, param, p.Type)
				}
			}
		}
	}
}

func TestToolLeftOutForSmallModelStillWorks(t *testing.T) {
	h := &fakeHost{replies: [][]chat.Call{{shell("touch b.txt"), {Name: "glob", Args: `{"pattern":"*.txt"}`}}}, results: map[string]chat.Result{}}
	a := New(h, chat.Setting{Dir: t.TempDir(), Model: chat.ModelTraits{Small: true}}, []string{"PATH=/usr/bin:/bin"})
	defer a.Close()
	if err := a.Run(t.Context(), "do it"); err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(h.turns[0].Brief.Tools, func(tool chat.Tool) bool { return tool.Name == "glob" }) {
		t.Error("glob was declared")
	}
	if result := h.results["1.2"]; result.Failure != "" || !strings.Contains(result.Text, "b.txt") {
		t.Errorf("glob gave %+v", result)
	}
}
