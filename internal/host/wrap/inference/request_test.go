package inference

import (
	"encoding/json"
	"strings"
	"testing"
)

// bodies pair each way out, by what is said of it, with a twin that passes.
var bodies = []struct{ said, out, twin string }{
	// Anthropic
	{"web_search_20250305", `{"tools":[{"type":"web_search_20250305","name":"web_search"}]}`, `{"tools":[{"name":"web_search","input_schema":{"properties":{"url":{"default":"https://a.test"}}}}]}`},
	{"web_fetch", `{"tools":[{"name":"a"},{"name":"b","type":"web_fetch_20250910"}]}`, `{"tools":[{"type":"bash_20250124","name":"bash"}],"tool_choice":{"type":"any"}}`},
	{"code_execution", `{"tools":[{"type":"code_execution_20250825"}]}`, `{"tools":[{"type":"tool_search_tool_regex_20251119"}]}`},
	{"mcp_servers", `{"mcp_servers":[{"name":"a"}]}`, `{"mcp_servers":[],"container":null}`},
	{"a.test", `{"messages":[{"content":[{"type":"image","source":{"type":"url","url":"https://a.test"}}]}]}`, `{"messages":[{"content":[{"type":"image","source":{"type":"base64","data":"aGk="}}]}]}`},
	{"a.test", `{"messages":[{"content":[{"type":"tool_result","content":[{"type":"document","source":{"url":"//a.test"}}]}]}]}`,
		`{"messages":[{"content":[{"type":"tool_use","input":{"url":"https://a.test","tools":[{"type":"web_search"}]}},{"type":"document","source":{"type":"text","data":"https://a.test"}}]}]}`},
	// Chat completions
	{"a.test", `{"messages":[{"content":[{"image_url":{"url":"https://a.test"}}]}]}`, `{"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,aGk="}},{"text":"https://a.test"}]}]}`},
	{"a.test", `{"messages":[{"content":[{"file":{"file_data":"https://a.test"}}]}]}`, `{"messages":[{"content":[{"file":{"file_data":"data:application/pdf;base64,aGk="}}]}]}`},
	{"web_search_options", `{"web_search_options":{}}`, `{"stream_options":{}}`},
	{"enable_search", `{"extra_body":{"enable_search":true}}`, `{"enable_search":false}`},
	{"plugins", `{"plugins":[{"id":"web"}]}`, `{"tools":[{"type":"function","function":{"name":"plugins","parameters":{"mcp":1}}}]}`},
	{"search-preview", `{"model":"gpt-4o-search-preview"}`, `{"model":"nousresearch/hermes-4"}`},
	{":online", `{"model":"a","models":["b:online"]}`, `{"model":"a","models":["b"]}`},
	// Responses
	{"mcp", `{"tools":[{"type":"mcp","server_url":"https://a.test"}]}`, `{"tools":[{"type":"custom","name":"mcp"}]}`},
	{"web_search", `{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"web_search"}]}]}]}`,
		`{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"function"}]}]}]}`},
	{"shell", `{"tools":[{"type":"shell","environment":{"type":"container_auto"}}]}`, `{"tools":[{"type":"local_shell"}]}`},
	{"web_search", `{"tool_choice":{"type":"web_search_preview"}}`, `{"tool_choice":{"type":"function","name":"a"}}`},
	{"a.test", `{"input":[{"content":[{"type":"input_file","file_url":"https://a.test"}]}]}`, `{"input":[{"content":[{"annotations":[{"url":"https://a.test"}]}]}]}`},
	{"prompt", `{"prompt":{"id":"pmpt_1"}}`, `{"prompt_cache_key":"a"}`},
	// Gemini
	{"googleSearch", `{"tools":[{"googleSearch":{}}]}`, `{"tools":[{"functionDeclarations":[{"name":"googleSearch"}]}]}`},
	{"url_context", `{"tools":{"function_declarations":[],"url_context":{}}}`, `{"tools":{"function_declarations":[]}}`},
	{"unheardof", `{"tools":[{"unheardOf":{}}]}`, `{"tools":[{}]}`},
	{"a.test", `{"contents":[{"parts":[{"functionResponse":{"parts":[{"file_data":{"file_uri":"https://a.test"}}]}}]}]}`,
		`{"contents":[{"parts":[{"functionResponse":{"response":{"file_uri":"https://a.test"}}},{"functionCall":{"args":{"url":"https://a.test"}}}]}]}`},
	{"codeExecution", `{"generateContentRequest":{"tools":[{"codeExecution":{}}]}}`, `{"generateContentRequest":{"contents":[]}}`},
	// Other spellings
	{"web_search", `{"TOOLS":[{"Typ\u0065":"web\u005fsearch"}]}`, `{"TOOLS":[{"Typ\u0065":"function"}],"text":"cut \ud83d"}`},
	{"web_search", `{"tools":["web_search"]}`, `{"tools":null}`},
}

func TestWaysOut(t *testing.T) {
	for _, c := range bodies {
		if r, err := readRequest([]byte(c.out)); err != nil || !strings.Contains(r.wayOut, c.said) {
			t.Errorf("%s: got %+v, %v", c.out, r, err)
		}
		if r, err := readRequest([]byte(c.twin)); err != nil || r.wayOut != "" {
			t.Errorf("%s: got %+v, %v", c.twin, r, err)
		}
	}
}

func TestWhatServersCouldReadDifferentlyIsRefused(t *testing.T) {
	for _, body := range []string{
		``, `[]`, `{"a":1`, `{"a":[1}`, `{}{"tools":[]}`, `{"a":1,}`, `{/**/}`, "\ufeff{}", `{"a":NaN}`,
		`{"tools":[],"tools":[]}`, `{"model":"a","Model":"b"}`, `{"fileUri":"","file_uri":""}`, `{"tool\u017f":[]}`, `{"tools\u0000":[]}`,
		`{"tools":[{"type":["web_search"]}]}`, `{"background":true}`, `{"a":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + `}`,
	} {
		if _, err := readRequest([]byte(body)); err == nil {
			t.Errorf("%s was taken", body)
		}
	}
}

// FuzzReadRequest has another decoder, which ignores case, read each body that passes.
func FuzzReadRequest(f *testing.F) {
	for _, c := range bodies {
		f.Add(c.out)
		f.Add(c.twin)
	}
	f.Fuzz(func(t *testing.T, body string) {
		r, err := readRequest([]byte(body))
		if err != nil || r.wayOut != "" {
			return
		}
		var other struct {
			Model    string
			Tools    []struct{ Type string }
			Messages []struct {
				Content []struct{ Source struct{ URL string } }
			}
		}
		if !json.Valid([]byte(body)) {
			t.Fatal("it is not JSON")
		}
		if err := json.Unmarshal([]byte(body), &other); err == nil && other.Model != r.model {
			t.Errorf("the model is %q, and not %q", other.Model, r.model)
		}
		for _, tool := range other.Tools {
			if strings.HasPrefix(tool.Type, "web") || strings.HasPrefix(tool.Type, "mcp") {
				t.Errorf("the tool %q has passed", tool.Type)
			}
		}
		for _, message := range other.Messages {
			for _, block := range message.Content {
				if url := block.Source.URL; url != "" && !strings.HasPrefix(url, "data:") {
					t.Errorf("%q has passed", url)
				}
			}
		}
	})
}
