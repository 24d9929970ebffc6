package config

import (
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/project/trust"
	"iflow/internal/shared/untrusted"
)

const imageKey = "tools.sandbox.image"

// devcontainerFiles are looked for in this order.
var devcontainerFiles = []string{".devcontainer/devcontainer.json", ".devcontainer.json"}

// readDevcontainer returns a project's files with the image that its devcontainer.json
// names, if they or the user ask for that. The name stands for the file, so that trust
// is bound to it and to nothing else in there.
func (c *Config) readDevcontainer(dir string, contents trust.Files) trust.Files {
	asks := func(l *layer) bool {
		return slices.ContainsFunc(l.entries, func(e entry) bool { return e.key() == "tools.sandboxDevcontainer" })
	}
	if contents == nil || !c.Sandbox.Devcontainer && !slices.ContainsFunc(readProject(dir, contents, nil, nil).settings, asks) {
		return contents
	}
	for _, name := range devcontainerFiles {
		data, err := untrusted.ReadFile(dir, name, trust.MaxFileBytes)
		if absent(err) {
			continue
		}
		var doc *jsonc.Document
		if err == nil {
			doc, err = jsonc.Parse(filepath.Join(dir, name), data)
		}
		file := trust.File{Err: err}
		if err == nil {
			if member := jsonc.Member(doc.Root(), "image"); member != nil && member.Value.Kind() == '"' {
				file.Data = []byte(member.Value.(hujson.Literal).String())
			}
		}
		contents[name] = file
		break
	}
	return contents
}

// devcontainerGrants says what [Config.readDevcontainer] has found.
func (p *projectFiles) devcontainerGrants() (lines []string) {
	for _, name := range devcontainerFiles {
		if image := p.contents[name].Data; image != nil {
			lines = append(lines, "runs: the image "+string(image)+", which "+name+" names")
		}
	}
	return lines
}

// useDevcontainer takes a trusted project's image from there, unless a stronger
// layer than the user's settings has named one.
func (c *Config) useDevcontainer(dir string, p *projectFiles) {
	for _, name := range devcontainerFiles {
		switch file, has := p.contents[name]; {
		case !has || !c.Sandbox.Devcontainer:
		case file.Err != nil:
			c.warn("%v; its image is not used", file.Err)
		case file.Data == nil:
			c.warn("%s names no image, and nothing else in it is used\nhint: to build one, write .iflow/sandbox.Dockerfile", filepath.Join(dir, name))
		case c.imageScope >= ofProject:
			c.warnOfOverriddenImage(string(file.Data), filepath.Join(dir, name), c.imageScope, c.origin(imageKey))
		default:
			c.Sandbox.Image, c.origins[declared().byKey[imageKey]] = string(file.Data), []string{filepath.Join(dir, name)}
		}
	}
}

// noteImage comes before a layer's image replaces that of the weaker ones.
func (c *Config) noteImage(l *layer, e entry, image string) {
	if c.imageScope == ofProject && image != c.Sandbox.Image {
		c.warnOfOverriddenImage(c.Sandbox.Image, c.origin(imageKey), l.scope, e.origin)
	}
	c.imageScope = l.scope
}

// warnOfOverriddenImage speaks up for a variable, which is easily forgotten in a shell's profile.
func (c *Config) warnOfOverriddenImage(image, origin string, by scope, byOrigin string) {
	if by == ofEnvironment {
		c.warn("the project's image %q (%s) is not used, since %s names another", image, origin, byOrigin)
	}
}
