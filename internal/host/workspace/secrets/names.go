package secrets

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	secretNames = []string{
		".envrc", ".dev.vars", ".netrc", "_netrc", ".pgpass", ".npmrc", ".pypirc", ".git-credentials",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "credentials.json", "terraform.tfstate.backup",
	}
	secretExtensions = []string{".env", ".pem", ".key", ".crt", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".tfstate"}
	secretFolders    = []string{"secrets", "credentials", ".secrets", ".ssh", ".aws", ".gnupg"}
	// Projects track these on purpose, with no secret in them.
	oftenTracked = []string{".npmrc", ".envrc", ".crt"}

	// A name with one of these words in it, such as .env.example, is a pattern to copy.
	exampleWords     = []string{"example", "sample", "template", "dist", "defaults", "schema"}
	sourceExtensions = []string{
		".go", ".rs", ".c", ".h", ".cc", ".cpp", ".cs", ".java", ".kt", ".swift", ".rb", ".php", ".py",
		".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".vue", ".md", ".gitkeep", ".gitignore",
	}
	// Packages ship certificates and folders called "credentials", and need them.
	dependencyFolders = []string{"node_modules", "site-packages", "dist-packages", "vendor", ".yarn"}
)

// InHome is where credentials are usually kept, relative to the home folder.
var InHome = []string{
	".iflow", ".gemini", ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store",
	".config/gcloud", ".config/gh", ".config/containers", ".local/share/keyrings", "Library/Keychains",
	".netrc", ".npmrc", ".pypirc", ".git-credentials", ".cargo/credentials.toml", ".m2/settings.xml",
}

// The rules behind the secrets that no pattern of the user's names.
const (
	builtIn  = "built-in"
	holdsKey = "model key"
)

func reason(rule string) string {
	switch rule {
	case builtIn:
		return "it looks like a secret"
	case holdsKey:
		return "it holds a model key"
	}
	return "tools.sandboxHiddenPaths names " + rule
}

// looksSecret judges a slash-separated path by its name alone. It returns the
// part of the path that makes it a secret, which is all of it or a folder.
func looksSecret(name string) (part string, ok bool) {
	lower := strings.ToLower(name)
	base, extension := path.Base(lower), path.Ext(lower)
	if slices.Contains(sourceExtensions, extension) {
		return "", false
	}
	depth := 0
	for element := range strings.SplitSeq(path.Dir(lower), "/") {
		depth++
		if slices.Contains(dependencyFolders, element) {
			return "", false
		}
		if part == "" && slices.Contains(secretFolders, element) {
			part = path.Join(strings.Split(name, "/")[:depth]...)
		}
	}
	if part == "" && (slices.Contains(secretNames, base) || slices.Contains(secretExtensions, extension) ||
		strings.HasPrefix(base, ".env.") || strings.HasPrefix(base, "service-account") && extension == ".json") {
		part = name
	}
	return part, part != "" && !isExample(base)
}

func isExample(base string) bool {
	words := strings.Split(base, ".")
	if len(words) > 1 && words[len(words)-1] != "env" {
		words = words[1:] // example.com.key is a real key
	}
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(exampleWords, word) })
}

// match finds the first pattern that names a path or a folder above it, and
// returns that part of the path. As in .gitignore, a pattern with no slash
// before its end matches at any depth.
func match(patterns []string, name string) (pattern, part string) {
	for _, pattern := range patterns {
		glob := strings.TrimSuffix(pattern, "/")
		if strings.Contains(glob, "/") {
			glob = strings.TrimPrefix(path.Clean(glob), "/")
		} else {
			glob = "**/" + glob
		}
		for end := range len(name) + 1 {
			if (end == len(name) || name[end] == '/') && doublestar.MatchUnvalidated(glob, name[:end]) {
				return pattern, name[:end]
			}
		}
	}
	return "", ""
}
