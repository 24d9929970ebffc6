package render

// language is as much of a syntax as it takes to colour it. Chroma's lexers
// would cost every start of iflow, in the sandbox too, some 25 ms.
type language struct {
	names    string
	comment  string
	keywords string
	// first are tried before the common rules.
	first []rule
}

const (
	slashes = `(//.*|/\*[\s\S]*?(?:\*/|\z))`
	hash    = `(?:^|\s)(#.*)`
	// constants are keywords everywhere.
	constants = "true false null nil True False None"
)

func languages() []language {
	backquoted := rule{"(`[^`]*`)", literal}
	return []language{
		{"go golang", slashes, "break case chan const continue default defer else fallthrough for func go goto if import interface map package range return select struct switch type var",
			[]rule{backquoted}},
		{"python py python3", hash, "and as assert async await break class continue def del elif else except finally for from global if import in is lambda match not or pass raise return try while with yield",
			[]rule{{`("""[\s\S]*?"""|'''[\s\S]*?''')`, literal}}},
		{"javascript js jsx mjs typescript ts tsx", slashes, "as async await break case catch class const continue default delete else enum export extends finally for from function if implements import in instanceof interface let new of return static switch this throw try type typeof undefined var void while yield",
			[]rule{backquoted}},
		{"rust rs", slashes, "as async await break const continue crate dyn else enum fn for if impl in let loop match mod move mut pub ref return self Self static struct trait type unsafe use where while",
			[]rule{{`('\w')`, literal}, {`('\w+)`, keyword}}},
		{"c h cpp c++ cc cs csharp java kotlin kt swift scala dart php", slashes, "abstract auto bool boolean break case catch char class const continue default do double else enum extends final float for fun func function if implements import int interface let long namespace new override package private protected public return sizeof static struct switch template this throw try typedef unsigned using val var virtual void while",
			[]rule{{`(^#\w+)`, keyword}}},
		{"ruby rb", hash, "begin case class def do else elsif end ensure if module require rescue return self unless when while yield", nil},
		{"sh bash shell zsh console dockerfile makefile", hash, "case do done elif else esac export fi for function if in local return then until while ARG CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
			[]rule{{`(\\.)`, ordinary}, {`(\$\w+|\$\{[^}\n]*\})`, symbol}}},
		{"sql", `(--.*)`, "", []rule{{`(?i)\b(alter|and|as|by|create|delete|drop|from|group|having|index|insert|into|join|key|left|limit|not|null|on|or|order|primary|select|set|table|update|values|where|with)\b`, keyword}}},
		{"json jsonc jsonl", slashes, "", []rule{{`("(?:\\.|[^"\\\n])*") *:`, symbol}}},
		{"yaml yml toml ini", hash, "", []rule{{`(^\[.*\]$)`, keyword}, {`([\w.-]+)(?::\s| ?=)`, symbol}}},
		{"html xml svg vue", `(<!--[\s\S]*?-->)`, "", []rule{{`(</?[\w:-]+|/?>)`, keyword}}},
		{"css scss", `(/\*[\s\S]*?\*/)`, "", []rule{{`([\w-]+):\s`, symbol}}},
		{"diff patch", `(^@@.*)`, "", []rule{{`(^\+.*)`, added}, {`(^-.*)`, removed}, {`(^[^@\n].*)`, ordinary}}},
	}
}
