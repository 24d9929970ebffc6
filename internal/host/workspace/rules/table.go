// Package rules is the one table of what, in a workspace, is secret, obeyed by
// the host, run by the host, or rebuildable. This file is the table, and rules.go
// has the questions that can be put to it. It goes by names and opens no file.
package rules

// What the sandbox must not read, and no checkpoint or copy may hold.
var (
	SecretFiles = names(`.env.* .env-* .env_* *.env .envrc .envrc.* .dev.vars .dev.vars.*
		.netrc _netrc .pgpass .my.cnf .npmrc .pypirc .git-credentials .htpasswd .dockercfg .s3cfg .boto .vault-token
		id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk *.pem *.key *.crt *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx
		credentials.json service-account*.json client_secret*.json kubeconfig kubeconfig.yaml kubeconfig.yml *.kubeconfig
		secrets.yaml secrets.yml secrets.json secrets.toml secrets.ini secrets.properties .secrets
		*.tfstate *.tfvars *.tfvars.json .terraformrc`)
	SecretFolders = names(`secrets credentials .secrets .ssh .aws .gnupg .kube`)
	// OftenTracked are those that projects track on purpose, with no secret in them.
	OftenTracked = names(`*.npmrc *.envrc *.crt`)

	// backups are the endings that editors and tools give to a file's earlier state.
	backups = names(`.bak .backup .old .orig .save .swp .swo .tmp`)
	// A name with one of these words in it, such as .env.example, is a pattern to copy.
	exampleWords = names(`example sample template dist defaults schema`)
	sourceCode   = names(`.go .rs .c .h .cc .cpp .cs .java .kt .swift .rb .php .py .js .mjs .cjs .jsx .ts .tsx .vue .md .gitkeep .gitignore`)
	// dependencies hold other people's files. Packages ship certificates and folders
	// called "credentials", and need them; and they ship Makefiles by the thousand.
	dependencies = names(`node_modules site-packages dist-packages vendor .yarn`)
)

// SecretInHome is where credentials are usually kept, relative to the home folder.
var SecretInHome = []string{
	".iflow", ".gemini", ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store",
	".config/gcloud", ".config/gh", ".config/containers", ".local/share/keyrings", "Library/Keychains",
	".netrc", ".npmrc", ".pypirc", ".git-credentials", ".cargo/credentials.toml", ".m2/settings.xml",
	".claude.json", ".claude/.credentials.json", ".claude/settings.json", ".codex/auth.json", ".codex/config.toml",
	".qwen/oauth_creds.json", ".qwen/settings.json", ".qwen/.env", ".config/opencode", ".local/share/opencode", ".aider", ".aider.conf.yml",
}

// settingsInHome is what programs obey in a home folder, besides the files at its top whose names begin with a dot.
var settingsInHome = []string{
	".config", ".ssh", ".gnupg", ".pip", ".ipython", ".jupyter", ".bundle", ".local/etc", "Library/Preferences", "Library/Application Support",
	".cargo/config*", ".m2/*.xml", ".gradle/init*", ".gradle/gradle.properties", ".local/lib/python*/site-packages/*customize*",
}

// EnvFile is obeyed in the folder where iflow starts, as far as it sets iflow's variables.
const EnvFile = ".env"

// What the host obeys, which the sandbox must not change.
var (
	// SettingsFolders are obeyed in the folder where iflow starts. The weakest is first.
	SettingsFolders = []string{".gemini", ".iflow"}
	// SettingsFiles are the files in those that iflow acts on, besides commands, hooks and extensions.
	SettingsFiles = []string{"settings.json", EnvFile, "sandbox.Dockerfile", "sandbox.bashrc", "sandbox-macos-*.sb", "policies/*.toml"}
)

// DefinitionFolders hold the folders "skills" and "agents". The weakest is first.
var DefinitionFolders = []string{".claude", ".gemini", ".agents", ".iflow"}

// What other vendors' agents obey, which the sandbox must not change either. iflow reads only
// the skills and sub-agents in it, so the rest has no part in a folder's trust.
var (
	// AgentSettings are folders and files that can name hooks, servers, or where a key is sent.
	AgentSettings = []string{".claude", ".codex", ".qwen", ".opencode", ".agents",
		".mcp.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".aider.model.settings.yml"}
	// AgentVariables do the same in an [EnvFile].
	AgentVariables = Variables{"AIDER_*", "QWEN_*", "ANTHROPIC_API_BASE", "GEMINI_API_BASE", "OPENAI_API_BASE"}
	// AgentCaches are written unasked, and loaded in a way that can run code.
	AgentCaches = names(`.aider.tags.cache.*`)
)

// AgentWorktrees is the part of a folder of [AgentSettings] that holds checkouts of the project, and no settings.
const AgentWorktrees = "worktrees"

// What editors, shells, package managers or CI run without being asked, or nearly
// so. The sandbox may change it, and the report says so.
var (
	HostRunFiles = names(`.envrc mise.toml .mise.toml .dir-locals.el .exrc .nvim.lua .vimrc .devcontainer.json
		package.json .npmrc .yarnrc.yml .pnpmfile.cjs setup.py conftest.py build.rs
		makefile gnumakefile justfile taskfile.yml gradlew mvnw flake.nix shell.nix
		.gitlab-ci.yml jenkinsfile .travis.yml azure-pipelines.yml .gitmodules
		.pre-commit-config.yaml lefthook.yml .lefthook.yml lefthook.yaml .lintstagedrc`)
	HostRunFolders = names(`.vscode .idea .zed .cursor .devcontainer .cargo .mvn
		.github/workflows .github/actions .circleci .buildkite .husky .githooks`)
)

// RebuildableFolders are those that a tool fills, and can fill again. A name that
// people also give to folders of their own counts only with one of its markers,
// which are relative to the folder. The markers of "*" hold for any name.
var RebuildableFolders = map[string][]string{
	"node_modules": nil, "bower_components": nil, ".pnpm-store": nil, ".next": nil, ".nuxt": nil, ".svelte-kit": nil,
	".angular": nil, ".turbo": nil, ".parcel-cache": nil, ".nyc_output": nil, "elm-stuff": nil,
	"__pycache__": nil, ".venv": nil, ".tox": nil, ".nox": nil, ".mypy_cache": nil, ".pytest_cache": nil, ".ruff_cache": nil,
	".gradle": nil, ".dart_tool": nil, ".stack-work": nil, "dist-newstyle": nil, ".zig-cache": nil, "zig-out": nil,

	"*":        {"pyvenv.cfg", "conda-meta/history", "CMakeCache.txt", "CACHEDIR.TAG"},
	"target":   {"../Cargo.toml", "../pom.xml", "../build.sbt", "../project.clj"},
	"build":    {"../build.gradle", "../build.gradle.kts", "../pubspec.yaml", "../package.json", "../setup.py", "meson-info"},
	"dist":     {"../package.json", "../pyproject.toml", "../setup.py"},
	"vendor":   {"modules.txt", "composer/installed.json"},
	"coverage": {"lcov.info", "coverage-final.json"},
	"bin":      {"../obj/project.assets.json"},
	"obj":      {"project.assets.json"},
	"_build":   {"../mix.exs", "../dune-project", "../rebar.config"},
	"deps":     {"../mix.exs"},
	".build":   {"../Package.swift"},
	"Pods":     {"../Podfile"},
}

// PerSystemFolders hold programs for one system, and so cannot be shared with
// another. Each is listed with the files that show that a project uses it.
var PerSystemFolders = map[string][]string{
	"node_modules": {"package.json"},
	".venv":        {"pyproject.toml", "requirements.txt", "setup.py", "Pipfile"},
}
