package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"iflow/internal/shared/chat"
)

const maxImages = 16

// rendering turns a server's content into what a model can take.
type rendering struct {
	lines  []string
	images []chat.Image
}

func (r *rendering) say(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func (r *rendering) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		r.say("%s", c.Text)
	case *sdk.ImageContent:
		r.addData(c.MIMEType, c.Data)
	case *sdk.AudioContent:
		r.addData(c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		r.say("[The resource %s: %s]", c.URI, cmp.Or(c.Description, c.Name))
	case *sdk.EmbeddedResource:
		r.addResource(c.Resource)
	}
}

// addStructured adds a result's data, unless its text says the same. Servers are asked to
// repeat the data as text, and some wrap a text as the data's one member.
func (r *rendering) addStructured(data any) {
	if data == nil {
		return
	}
	inner := data
	if members, _ := data.(map[string]any); len(members) == 1 {
		inner = slices.Collect(maps.Values(members))[0]
	}
	repeats := func(line string) bool {
		var value any
		return inner == any(line) || json.Unmarshal([]byte(line), &value) == nil && (reflect.DeepEqual(value, data) || reflect.DeepEqual(value, inner))
	}
	if !slices.ContainsFunc(r.lines, repeats) {
		structured, _ := json.Marshal(data) // it has just been decoded
		r.say("%s", structured)
	}
}

func (r *rendering) addResource(resource *sdk.ResourceContents) {
	switch {
	case resource == nil:
	case resource.Blob == nil:
		r.say("%s", resource.Text)
	default:
		r.addData(resource.MIMEType, resource.Blob)
	}
}

// addData goes by the bytes, since a model server refuses a whole request for one
// image that is not what it claims to be.
func (r *rendering) addData(claimed string, data []byte) {
	switch kind := http.DetectContentType(data); {
	case chat.IsPicture(kind) && len(r.images) < maxImages:
		r.images = append(r.images, chat.Image{MediaType: kind, Data: data})
		r.say("[Image %d]", len(r.images))
	case strings.HasPrefix(kind, "text/") && utf8.Valid(data):
		r.say("%s", data)
	default:
		r.say("[%d bytes of %s are left out.]", len(data), cmp.Or(claimed, kind))
	}
}

func (r *rendering) result() chat.Result {
	return chat.Result{Text: cmp.Or(strings.Join(r.lines, "\n"), "[No output.]"), Images: r.images}
}
