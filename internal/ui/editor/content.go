package editor

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
)

// prompt is the editor's blocks as a task takes them.
type prompt struct {
	line       string
	enclosures []task.Enclosure
	// typed says that it begins with its only text. Of several, one may be a file of the project's.
	typed bool
	// mixed says that two texts are side by side, which no link in one message explains.
	mixed bool
}

// readPrompt turns a link to a file into a mention, which the sandbox reads. What
// the editor has read itself is enclosed, and never taken for a command or a mention.
func (th *thread) readPrompt(blocks []acp.ContentBlock) (p prompt, err error) {
	texts := 0
	for i, block := range blocks {
		var word string
		switch {
		case block.Text != nil:
			if word = block.Text.Text; strings.TrimSpace(word) != "" {
				texts++
				p.mixed = p.mixed || i > 0 && blocks[i-1].Text != nil
				p.typed = texts == 1 && strings.TrimSpace(p.line) == ""
			}
		case block.ResourceLink != nil:
			word = th.link(block.ResourceLink.Uri)
		case block.Image != nil:
			err = p.encloseImage(th.enclosure(*cmp.Or(block.Image.Uri, new(""))), block.Image.Data)
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			resource := block.Resource.Resource.TextResourceContents
			e := th.enclosure(resource.Uri)
			e.Text, word = resource.Text, e.Name
			p.enclosures = append(p.enclosures, e)
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
			resource := block.Resource.Resource.BlobResourceContents
			err = p.encloseImage(th.enclosure(resource.Uri), resource.Blob)
		default:
			err = badInput("the prompt has audio, or a block that is not known").Try("send text, images, links or embedded text")
		}
		if err != nil {
			return p, err
		}
		p.add(word)
	}
	if p.line = strings.TrimSpace(p.line); p.line == "" && p.enclosures == nil {
		return p, badInput("the prompt is empty").Try("say what to do")
	}
	p.line = cmp.Or(p.line, "See what is enclosed.")
	return p, nil
}

// add keeps the blocks apart, so that a mention stays a word of its own.
func (p *prompt) add(text string) {
	if text != "" && strings.TrimRight(p.line, " \n") == p.line && strings.TrimLeft(text, " \n") == text {
		p.line += " "
	}
	p.line += text
}

// encloseImage goes by the data, since a server refuses an image with the wrong type.
func (p *prompt) encloseImage(e task.Enclosure, encoded string) error {
	e.Name = cmp.Or(e.Name, "an image")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return badInput("%.200s: its data is not base64: %v", e.Name, err).Try("attach it again")
	}
	kind := http.DetectContentType(data)
	if !chat.IsPicture(kind) {
		return badInput("%.200s: it is %s, and not a PNG, JPEG, GIF or WebP image", e.Name, kind).Try("convert it, or save it in the project and name the file")
	}
	e.Image = &chat.Image{MediaType: kind, Data: data}
	p.enclosures = append(p.enclosures, e)
	return nil
}

func (th *thread) link(uri string) string {
	path, part := fileOf(uri)
	if path == "" {
		return uri
	}
	return strings.TrimSpace(strings.TrimSpace(task.Mention(th.short(path))) + " " + part)
}

func (th *thread) enclosure(uri string) task.Enclosure {
	path, part := fileOf(uri)
	if path == "" {
		return task.Enclosure{Name: uri}
	}
	return task.Enclosure{Name: th.short(path) + part, Path: path}
}

// fileOf returns the file that a URI names, if any, and the part of it that is meant,
// such as "#L10:20". Some editors send a bare path, or escape nothing in it.
func fileOf(uri string) (path, part string) {
	scheme, rest, _ := strings.Cut(uri, ":")
	switch {
	case filepath.IsAbs(uri):
		return filepath.Clean(uri), ""
	case !strings.EqualFold(scheme, "file"):
		return "", ""
	}
	if after, hasHost := strings.CutPrefix(rest, "//"); hasHost {
		_, after, _ = strings.Cut(after, "/")
		rest = "/" + after
	}
	if runtime.GOOS == "windows" {
		rest = strings.TrimPrefix(rest, "/")
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 && !exists(rest) {
		if j := strings.LastIndexByte(rest, '#'); j >= 0 {
			part = rest[j:]
		}
		rest = rest[:i]
	}
	if unescaped, err := url.PathUnescape(rest); err == nil && !exists(rest) {
		rest = unescaped
	}
	return filepath.Clean(filepath.FromSlash(rest)), part
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// short returns a path as the sandbox finds it, wherever that has the project.
func (th *thread) short(path string) string {
	for _, dir := range []string{th.dir, th.settings.Load().Dir} {
		if rel, err := filepath.Rel(dir, path); err == nil && paths.Within(path, dir) {
			return rel
		}
	}
	return path
}

// located is the reverse: the path by which the editor knows a file that the model names.
func (th *thread) located(name string) string {
	dir := th.config().Dir
	path := paths.From(dir, name)
	if rel, err := filepath.Rel(dir, path); err == nil && paths.Within(path, dir) {
		return filepath.Join(th.dir, rel)
	}
	return path
}
