package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"

	"iflow/internal/shared/chat"
)

// outgoing is a request, and all that its form depends on.
type outgoing struct {
	*Config
	facts    Facts
	dialect  dialect
	system   string
	tools    []chat.Tool // as the dialect has them
	messages []chat.Message
}

// exchange is a reply of the model with all that follows it up to the next: the
// results of its calls, and what the user says. The first has no reply.
type exchange struct {
	reply          *chat.Message
	results, users []chat.Message
	// own says that this model made the reply, under this protocol.
	own bool
	// at is the exchange's place in the conversation, and open says that it is one
	// of the last two.
	at   int
	open bool
}

// encoder writes requests. It keeps the exchanges of the last, since the next most
// often only adds to them. They come last, so that it also begins with the same bytes.
type encoder struct {
	mu      sync.Mutex
	form    historyForm
	history []chat.Message
	// encoded is the history, with a comma after each item.
	encoded []byte
}

func (e *encoder) encode(c codec, o outgoing) ([]byte, error) {
	head, first := c.head(o)
	head, err := withFields(head, o.ExtraBody)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the request: %w", err)
	}
	head = appendItems(fmt.Appendf(bytes.TrimSuffix(head, []byte("}")), ",%q:[", c.historyField()), first)

	e.mu.Lock()
	defer e.mu.Unlock()
	if o.dialect.historyForm != e.form || !continues(o.messages, e.history) {
		e.form, e.history, e.encoded = o.dialect.historyForm, nil, nil
	}
	var tail []byte
	settled := lastReply(o.messages[:lastReply(o.messages)])
	for at := len(e.history); at < len(o.messages); {
		x, end := o.exchange(at)
		if x.open = at >= settled; x.open {
			tail = appendItems(tail, c.items(x, o.dialect))
		} else {
			e.encoded = appendItems(e.encoded, c.items(x, o.dialect))
			e.keep(o.messages[at:end])
		}
		at = end
	}
	body := make([]byte, 0, len(head)+len(e.encoded)+len(tail)+len("]}\n"))
	body = append(append(append(body, head...), e.encoded...), tail...)
	return append(bytes.TrimSuffix(body, []byte(",")), "]}\n"...), nil
}

func (e *encoder) keep(messages []chat.Message) {
	for _, m := range messages {
		m.Calls, m.Images = slices.Clone(m.Calls), slices.Clone(m.Images) // the caller may change them in place
		e.history = append(e.history, m)
	}
}

// continues reports whether before is whole exchanges at the start of now, none of them open.
func continues(now, before []chat.Message) bool {
	n := len(before)
	return n == 0 || n <= lastReply(now[:lastReply(now)]) && now[n].Role == chat.Assistant && slices.EqualFunc(now[:n], before, chat.Message.Equal)
}

// lastReply returns the place of the last reply, or 0.
func lastReply(messages []chat.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == chat.Assistant {
			return i
		}
	}
	return 0
}

// exchange returns the one that begins at a message, and where the next begins.
func (o outgoing) exchange(at int) (x exchange, end int) {
	x.at, end = at, at
	if reply := o.messages[at]; reply.Role == chat.Assistant {
		// A reply without a source was saved when there was one protocol, and no record of the model.
		x.own = reply.Source.Model == o.Model && reply.Source.Protocol == string(o.Protocol) || reply.Source.Model == "" && o.Protocol == Chat
		if !x.own || o.dialect.noReasoning || o.dialect.staleReasoning {
			reply = reply.WithoutReasoning()
		}
		x.reply, end = &reply, at+1
	}
	for ; end < len(o.messages) && o.messages[end].Role != chat.Assistant; end++ {
		m := o.messages[end]
		if m.Rules != "" {
			m.Text = strings.TrimSuffix("<rules>\n"+m.Rules+"\n</rules>\n\n"+m.Text, "\n\n")
		}
		if (o.dialect.noDocuments || o.dialect.noImages) && slices.ContainsFunc(m.Images, isPDF) {
			m.Images = slices.DeleteFunc(slices.Clone(m.Images), isPDF)
			m.Text += "\n[A PDF is left out here: this model server does not accept it. A command such as pdftotext can take its text out.]"
		}
		if o.dialect.noImages && len(m.Images) > 0 {
			m.Text, m.Images = m.Text+"\n[An image is left out here: this model server does not accept it.]", nil
		}
		if m.Role == chat.ToolRole {
			x.results = append(x.results, m)
		} else {
			x.users = append(x.users, m)
		}
	}
	return x, end
}

// portableID returns a call's id in a form that every server takes: nine letters
// and digits, and unlike that of any other call in the conversation.
func (x exchange) portableID(id string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %s", x.at, id)))[:9]
}

// callID keeps the id of a call if the reply goes back as it came.
func (x exchange) callID(id string) string {
	if x.reply != nil && x.reply.Source.Blocks != nil {
		return id
	}
	return x.portableID(id)
}

// withFields sets fields of an object, and removes those that are to be null.
func withFields(object []byte, fields map[string]json.RawMessage) ([]byte, error) {
	if len(fields) == 0 && object != nil {
		return object, nil
	}
	var all map[string]json.RawMessage
	if err := json.Unmarshal(object, &all); err != nil {
		return nil, err
	}
	maps.Copy(all, fields)
	maps.DeleteFunc(all, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return json.Marshal(all)
}

func appendItems(to []byte, items [][]byte) []byte {
	for _, item := range items {
		to = append(append(to, item...), ',')
	}
	return to
}

// marshal returns a value as JSON. That can fail, with nil, only if the value has
// raw JSON in it that was never decoded or checked.
func marshal[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return nil
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func isPDF(image chat.Image) bool { return image.MediaType == chat.PDF }

// inlineFile is a document in either of OpenAI's protocols, which demand a name for it.
type inlineFile struct {
	Name string `json:"filename,omitempty"`
	Data string `json:"file_data,omitempty"`
}

func inline(document chat.Image) inlineFile { return inlineFile{"document.pdf", dataURL(document)} }

func dataURL(image chat.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func isObject(s string) bool {
	s = strings.TrimSpace(s)
	return strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}") && json.Valid([]byte(s))
}

// pastArgs returns the arguments of an earlier call. Servers parse them, and would
// refuse every later request for a model's one slip.
func pastArgs(call chat.Call) string {
	if !isObject(call.Args) {
		return "{}"
	}
	return call.Args
}

// wireName fits a tool's name to [A-Za-z0-9_-]{1,64}. A name that had to change
// gets a checksum, which keeps it apart from the others.
func wireName(name string) string {
	const maxLength = 64
	clean := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if clean == name && name != "" && len(name) <= maxLength {
		return name
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return clean[:min(len(clean), maxLength-len(sum))] + sum
}
