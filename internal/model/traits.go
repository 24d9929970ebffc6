package model

import (
	"regexp"
	"sync"

	"iflow/internal/chat"
)

// smallContext is the size, in tokens, under which the usual prompt and tools
// would take a quarter of the context or more.
const smallContext = 16_000

// patchWriters matches the names of the models that were trained on apply_patch,
// with or without a gateway's prefix.
var patchWriters = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\bgpt-[5-9]|codex`) })

// Traits returns what suits a model with a context of so many tokens.
func Traits(name string, context int) chat.ModelTraits {
	return chat.ModelTraits{Small: context > 0 && context < smallContext, Patches: patchWriters().MatchString(name)}
}
