package config

import (
	"encoding/json"
	"time"

	"iflow/internal/host/egress/login"
	"iflow/internal/host/policy"
)

// Settings declares every setting. Loading, the variables, the flags, the
// reference page and the JSON Schema all follow from these tags:
//
//	key      the spellings, strongest first; each also gives four IFLOW_ variables
//	env      other variables, strongest first
//	flag     the flags, each with its letter after a slash
//	default  the value, written as in a variable
//	enum     the values that a string may have
//	merge    "union": layers add up; "lock": true in any layer holds
//	is       "secret": never shown; "strict": a bad value stops the run;
//	         "approval": a file cannot set it for an untrusted folder;
//	         "script": its variables are left to its shell;
//	         "personal": a project's files cannot set it;
//	         "closed": an unknown field in one of its objects is an error;
//	         "share": a number above 0 and at most 1
//	grants   what a project does by setting it, for the question of trust
type Settings struct {
	Model    ModelSettings
	Sandbox  SandboxSettings
	Cluster  ClusterSettings
	Approval ApprovalSettings
	Security SecuritySettings
	Tools    ToolSettings
	Context  ContextSettings
	Addons   AddonSettings
	UI       UISettings
	Records  RecordSettings
}

// ModelSettings are raw: [Config.Endpoint] resolves those of the server.
type ModelSettings struct {
	BaseURL string `key:"baseUrl" grants:"redirects" doc:"The model server's address."`
	APIKey  string `key:"apiKey" is:"secret" grants:"redirects" doc:"The endpoint's key."`
	Name    string `key:"modelName,model.name,model" env:"GEMINI_MODEL" flag:"model/m" doc:"The model."`
	Proxy   string `key:"proxy" flag:"proxy" grants:"redirects" doc:"An http, https or socks5 proxy for the host's own requests."`

	Protocol   string                     `key:"modelProtocol" enum:"chat responses anthropic" doc:"What the server speaks: chat, responses or anthropic. A vendor's own endpoint needs none."`
	KeyCommand string                     `key:"apiKeyCommand" is:"personal script" doc:"A command on this machine that prints the key, and is run again when that is refused. A project cannot set it."`
	Headers    map[string]Secret          `key:"modelHeaders" merge:"union" is:"secret" grants:"redirects" doc:"More headers for each request. In a value, {key} stands for the key."`
	ExtraBody  map[string]json.RawMessage `key:"modelExtraBody" merge:"union" grants:"sets" doc:"More fields for each request. A null removes one."`
	Effort     string                     `key:"reasoningEffort" flag:"reasoning-effort" enum:"none minimal low medium high xhigh max" doc:"How hard the model reasons: none, minimal, low, medium, high, xhigh or max."`
	Price      *Price                     `key:"modelPrice" grants:"sets" doc:"US dollars for a million tokens of input and output, and if they differ, of cacheRead and cacheWrite."`
	MaxCost    *float64                   `key:"maxCost" flag:"max-cost" is:"strict" grants:"sets" doc:"Stop when the model has cost this many US dollars."`

	Timeout       int                `key:"modelTimeout" default:"300000" doc:"How many milliseconds the model server may be silent."`
	MaxTurns      int                `key:"maxSessionTurns,model.maxSessionTurns" flag:"max-turns" default:"-1" doc:"The most replies to one prompt; -1 for no limit."`
	ContextTokens int                `key:"tokensLimit" default:"128000" doc:"The size of the model's context, in tokens. The default applies only if neither the server nor the catalogue tells."`
	CompressAt    float64            `key:"compressionTokenThreshold,model.compressionThreshold,chatCompression.contextPercentageThreshold,model.chatCompression.contextPercentageThreshold" default:"0.8" is:"share" doc:"The share of the context at which the history is compressed."`
	Summarize     map[string]Summary `key:"summarizeToolOutput,model.summarizeToolOutput" merge:"union" doc:"By tool, the tokenBudget above which the model summarizes its output."`
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead,omitempty"`
	CacheWrite float64 `json:"cacheWrite,omitempty"`
}

// Summary says when a tool's output is summarized.
type Summary struct {
	TokenBudget int `json:"tokenBudget,omitempty"`
}

// SandboxSettings are the request for a sandbox. Its paths are absolute.
type SandboxSettings struct {
	Choice         SandboxChoice `key:"sandbox,tools.sandbox,sandbox.enabled,tools.sandbox.enabled,sandbox.command,tools.sandbox.command" env:"GEMINI_SANDBOX" flag:"sandbox/s" default:"true" is:"strict" grants:"sets" doc:"true, false, a provider or a Seatbelt profile."`
	Workspace      string        `key:"workspace" flag:"workspace" default:"auto" enum:"auto direct staged copy" is:"strict" grants:"sets" doc:"Where the agent works: auto, direct, staged or copy."`
	Image          string        `key:"tools.sandbox.image,sandbox.image" env:"GEMINI_SANDBOX_IMAGE" flag:"sandbox-image" grants:"runs" doc:"The container image."`
	Devcontainer   bool          `key:"tools.sandboxDevcontainer" doc:"Take the image from the devcontainer.json of a trusted project, and nothing else."`
	AllowedPaths   []string      `key:"tools.sandboxAllowedPaths,tools.sandbox.allowedPaths,sandbox.allowedPaths" merge:"union" grants:"mounts" doc:"Paths outside the workspace that the sandbox may read."`
	AllowedHosts   []string      `key:"tools.sandboxAllowedHosts" flag:"allow-host" merge:"union" grants:"allows" doc:"Hosts that the sandbox may reach."`
	Mounts         []string      `key:"tools.sandboxMounts" merge:"union" grants:"mounts" doc:"Folders to share with the sandbox, each as --mount takes it."`
	RevealedPaths  []string      `key:"tools.sandboxRevealedPaths" merge:"union" grants:"allows" doc:"Patterns of secrets that the sandbox may read."`
	SentPaths      []string      `key:"tools.sandboxSentPaths" flag:"send" merge:"union" grants:"allows" doc:"Paths or patterns of files that git ignores, and that a sandbox on another machine gets all the same."`
	ForwardedPorts []string      `key:"tools.sandboxForwardedPorts" merge:"union" grants:"allows" doc:"Ports of this machine that the sandbox may reach."`
	PublishedPorts []string      `key:"tools.sandboxPublishedPorts" merge:"union" grants:"allows" doc:"Ports of the sandbox that this machine may reach."`
	Env            []string      `key:"tools.sandboxEnv" merge:"union" grants:"passes" doc:"Variables for the sandbox: NAME=value, or NAME for the value that it has outside."`
	HiddenPaths    []string      `key:"tools.sandboxHiddenPaths" merge:"union" is:"strict" doc:"Patterns of files to hide from the sandbox."`
	NetworkAccess  bool          `key:"tools.sandboxNetworkAccess,tools.sandbox.networkAccess,sandbox.networkAccess" grants:"allows" doc:"Let the sandbox reach any public host."`
	Volumes        *bool         `key:"tools.sandboxVolumes" env:"SANDBOX_VOLUMES" grants:"sets" doc:"Give node_modules and .venv folders of their own in the sandbox."`
	Caches         *bool         `key:"tools.sandboxCaches" flag:"host-caches" grants:"mounts" doc:"Show the sandbox your caches of packages, under a private layer. Unless it is set, only a trusted folder gets them."`
	Confine        bool          `key:"tools.sandboxConfine" flag:"confine" grants:"sets" doc:"In a subfolder of a trusted repository, show the sandbox only that folder."`

	Logins map[string]login.Definition `key:"logins" merge:"union" is:"personal script closed" doc:"Logins by name, which --login turns on. A project cannot set them."`

	IncludeDirs []string `key:"includeDirectories,context.includeDirectories" flag:"include-directories,add-dir" merge:"union" grants:"mounts" doc:"More folders for the workspace."`
}

// ClusterSettings are for the provider kubernetes.
type ClusterSettings struct {
	Context      string            `key:"kubernetes.context" is:"strict" grants:"redirects" doc:"The context of your kubeconfig in which pods are made, if not the current one."`
	Namespace    string            `key:"kubernetes.namespace" is:"strict" grants:"redirects" doc:"Their namespace, if not the context's."`
	Resources    Resources         `key:"kubernetes.resources" is:"strict closed" grants:"sets" doc:"Their requests and limits."`
	NodeSelector map[string]string `key:"kubernetes.nodeSelector" is:"strict" grants:"sets" doc:"The labels of the nodes that may run them."`
	RuntimeClass string            `key:"kubernetes.runtimeClass" is:"strict" grants:"sets" doc:"Their runtime class."`
	StartTimeout int               `key:"kubernetes.startTimeout" default:"120000" doc:"How many milliseconds a pod may take to be scheduled, pulled and started."`
}

// Resources are those of a pod, by their names in Kubernetes.
type Resources struct {
	Requests map[string]string `json:"requests,omitempty"`
	Limits   map[string]string `json:"limits,omitempty"`
}

// ApprovalSettings say which calls need a person's consent.
type ApprovalSettings struct {
	Mode        policy.Mode `key:"approvalMode,general.defaultApprovalMode,tools.approvalMode" flag:"approval-mode" default:"default" enum:"default auto_edit plan yolo" is:"strict approval" grants:"allows" doc:"The approval mode: default, auto_edit, plan or, by flag only, yolo."`
	AutoAccept  *bool       `key:"autoAccept,tools.autoAccept" is:"approval" grants:"allows" doc:"Run commands that only read, such as ls and git status, without asking. Unless it is set, that is done in an interactive session with a sandbox."`
	Allowed     []string    `key:"allowedTools,tools.allowed" flag:"allowed-tools" merge:"union" is:"approval" grants:"allows" doc:"Tools and commands that run without asking."`
	Confirm     []string    `key:"tools.confirmationRequired" merge:"union" is:"strict" doc:"Tools and commands that always ask."`
	Core        []string    `key:"coreTools,tools.core" is:"strict" grants:"allows" doc:"If set, the only built-in tools and commands that exist. It approves nothing."`
	Exclude     []string    `key:"excludeTools,tools.exclude" merge:"union" is:"strict" doc:"Tools and commands that are denied."`
	PolicyPaths []string    `key:"policyPaths" flag:"policy" merge:"union" is:"strict" grants:"allows" doc:"More policy files, or folders of them."`
}

// SecuritySettings are the locks.
type SecuritySettings struct {
	DisableYolo        bool `key:"security.disableYoloMode" merge:"lock" is:"strict" doc:"Refuse yolo mode."`
	DisableAlwaysAllow bool `key:"security.disableAlwaysAllow" merge:"lock" is:"strict" doc:"Approvals hold for one call, and saved ones are not applied."`
	PermanentApproval  bool `key:"security.enablePermanentToolApproval" default:"true" is:"strict" grants:"allows" doc:"Offer to save an approval for later runs."`
	Conseca            bool `key:"security.enableConseca" merge:"lock" is:"strict" doc:"Have the model check each call against your request."`
	FolderTrust        bool `key:"security.folderTrust.enabled,security.folderTrust,folderTrust" default:"true" doc:"false trusts every folder. A project cannot set it."`

	BlockGitExtensions bool     `key:"security.blockGitExtensions" merge:"lock" is:"strict" doc:"Refuse extensions from git."`
	AllowedExtensions  []string `key:"security.allowedExtensions" is:"strict" doc:"If set, regular expressions for the only sources of extensions. Every layer's list holds."`
}

// ToolSettings tune the built-in tools.
type ToolSettings struct {
	ShellTimeout       int    `key:"shellTimeout" default:"120000" doc:"How many milliseconds a command may take, unless the call asks for more."`
	RespectGitIgnore   bool   `key:"fileFiltering.respectGitIgnore,context.fileFiltering.respectGitIgnore" default:"true" doc:"The file tools leave out what .gitignore names."`
	RespectAgentIgnore bool   `key:"fileFiltering.respectIflowIgnore,fileFiltering.respectGeminiIgnore,context.fileFiltering.respectGeminiIgnore" default:"true" grants:"sets" doc:"The file tools leave out what .iflowignore and .geminiignore name."`
	SearchAPIKey       string `key:"searchApiKey" is:"secret" doc:"The key of the web search service."`
	SearchProvider     string `key:"searchProvider" enum:"brave searxng tavily" grants:"redirects" doc:"The web search service: brave, searxng or tavily."`
	SearchURL          string `key:"searchUrl" grants:"redirects" doc:"Its address, which only searxng needs."`
}

// ContextSettings say what the model is told about the project.
type ContextSettings struct {
	FileNames       []string `key:"contextFileName,context.fileName" default:"IFLOW.md,GEMINI.md,AGENTS.md" doc:"The names of context files. Unless it is set, CLAUDE.md is read in a folder that has none of them."`
	MaxDirs         int      `key:"memoryDiscoveryMaxDirs,context.discoveryMaxDirs" default:"200" doc:"How many folders are searched for them."`
	FromIncludeDirs bool     `key:"loadMemoryFromIncludeDirectories,context.loadMemoryFromIncludeDirectories" doc:"Search the included folders too."`
	Appended        string   `key:"appendSystemPrompt" flag:"append-system-prompt" is:"script" grants:"sets" doc:"Text to add to the model's instructions."`
	AllFiles        bool     `key:"allFiles" flag:"all-files/a" doc:"Give the model every file of the project."`
}

// AddonSettings name the programs that extend the agent.
type AddonSettings struct {
	MCPServers         map[string]MCPServer   `key:"mcpServers" merge:"union" grants:"runs" doc:"MCP servers, by name."`
	AllowedServers     []string               `key:"allowMCPServers,mcp.allowed" flag:"allowed-mcp-server-names" is:"strict" grants:"allows" doc:"If set, the only servers to use."`
	ExcludedServers    []string               `key:"excludeMCPServers,mcp.excluded" merge:"union" is:"strict" doc:"Servers not to use."`
	DiscoveryCommand   string                 `key:"toolDiscoveryCommand,tools.discoveryCommand" grants:"runs" doc:"A command that lists the project's own tools."`
	CallCommand        string                 `key:"toolCallCommand,tools.callCommand" grants:"runs" doc:"The command that runs one of them."`
	Hooks              map[string][]HookGroup `key:"hooks" merge:"union" is:"script" grants:"runs" doc:"Commands to run, by event."`
	HooksEnabled       bool                   `key:"hooksConfig.enabled,tools.enableHooks" default:"true" grants:"sets" doc:"false turns every hook off."`
	DisabledHooks      []string               `key:"hooksConfig.disabled" merge:"union" grants:"sets" doc:"The names or commands of hooks not to run."`
	Extensions         []string               `key:"enabledExtensions" flag:"extensions/e" grants:"runs" doc:"If set, the only extensions to use, or none."`
	DisabledExtensions []string               `key:"extensions.disabled" merge:"union" grants:"sets" doc:"Extensions not to use."`
	Skills             bool                   `key:"skills.enabled" default:"true" grants:"sets" doc:"false turns every skill off."`
	DisabledSkills     []string               `key:"skills.disabled" merge:"union" doc:"Skills not to use."`
	Agents             bool                   `key:"agents.enabled,experimental.enableAgents" default:"true" grants:"sets" doc:"false turns every sub-agent off."`
	DisabledAgents     []string               `key:"agents.disabled" merge:"union" doc:"Sub-agents not to use."`
}

// MCPServer says how to start or reach one server.
type MCPServer struct {
	Command      string            `json:"command,omitempty"`
	Args         []string          `json:"args,omitempty"`
	Env          map[string]Secret `json:"env,omitempty"`
	Dir          string            `json:"cwd,omitempty"`
	URL          string            `json:"url,omitempty"`
	HTTPURL      string            `json:"httpUrl,omitempty"`
	Type         string            `json:"type,omitempty"`
	Headers      map[string]Secret `json:"headers,omitempty"`
	Timeout      int               `json:"timeout,omitempty"`
	Trust        bool              `json:"trust,omitempty"`
	Enabled      *bool             `json:"enabled,omitempty"`
	Disabled     bool              `json:"disabled,omitempty"`
	Description  string            `json:"description,omitempty"`
	IncludeTools []string          `json:"includeTools,omitempty"`
	ExcludeTools []string          `json:"excludeTools,omitempty"`
	OAuth        MCPOAuth          `json:"oauth,omitzero"`
}

// MCPOAuth is for signing in to a server that does not register its clients itself.
type MCPOAuth struct {
	ClientID     string   `json:"clientId,omitempty"`
	ClientSecret Secret   `json:"clientSecret,omitempty"`
	RedirectURI  string   `json:"redirectUri,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
}

// HookGroup is the hooks for the calls that Matcher selects. A file may also
// put a lone hook in a group's place.
type HookGroup struct {
	Matcher string `json:"matcher,omitempty"`
	Hooks   []Hook `json:"hooks,omitempty"`
	Hook
}

// Hook is a command that runs at an event.
type Hook struct {
	Name    string `json:"name,omitempty"`
	Type    string `json:"type,omitempty"`
	Command string `json:"command,omitempty"`
	Timeout int    `json:"timeout,omitempty"`
}

// UISettings are for the terminal interface.
type UISettings struct {
	Theme           string `key:"theme,ui.theme" default:"Default" doc:"The colours."`
	VimMode         bool   `key:"vimMode,general.vimMode" doc:"Edit the input with vim's keys."`
	Editor          string `key:"preferredEditor,general.preferredEditor" grants:"runs" doc:"The external editor."`
	HideTips        bool   `key:"hideTips,ui.hideTips" doc:"Show no tips."`
	HideBanner      bool   `key:"hideBanner,ui.hideBanner" doc:"Show no banner."`
	ShowMemoryUsage bool   `key:"showMemoryUsage,ui.showMemoryUsage" flag:"show-memory-usage" doc:"Show the memory in use."`
	ScreenReader    bool   `key:"accessibility.screenReader,ui.accessibility.screenReader" flag:"screen-reader" doc:"Write plain text, for a screen reader."`
	RecursiveSearch bool   `key:"fileFiltering.enableRecursiveFileSearch,context.fileFiltering.enableRecursiveFileSearch" default:"true" doc:"Complete @ paths from the whole tree."`
	BugURL          string `key:"bugCommand.urlTemplate,advanced.bugCommand.urlTemplate" grants:"redirects" doc:"Where /bug leads, with {title} and {info}."`
}

// RecordSettings say what is kept of a run.
type RecordSettings struct {
	Checkpoints  bool `key:"checkpointing.enabled,checkpointing,general.checkpointing.enabled,general.checkpointing" flag:"checkpointing" default:"true" grants:"sets" doc:"Save the project before each change."`
	MaxAgeDays   int  `key:"checkpointing.maxAgeDays,general.checkpointing.maxAgeDays" default:"30" grants:"sets" doc:"How long checkpoints and conversations are kept; 0 for ever."`
	MaxSizeMB    int  `key:"checkpointing.maxSizeMB,general.checkpointing.maxSizeMB" default:"4096" grants:"sets" doc:"The size above which a project's oldest checkpoints go; 0 for no limit."`
	MaxIgnoredMB int  `key:"checkpointing.maxIgnoredMB" default:"1024" grants:"sets" doc:"How much of ignored files and LFS objects is saved in checkpoints, smallest first. Folders that a tool can rebuild are never saved."`
	MaxFileMB    int  `key:"checkpointing.maxFileMB,general.checkpointing.maxFileMB" default:"2048" grants:"sets" doc:"The size above which a file is left out of checkpoints."`

	Telemetry       bool   `key:"telemetry.enabled,telemetry" env:"GEMINI_TELEMETRY_ENABLED" flag:"telemetry" grants:"redirects" doc:"Export traces, metrics and logs."`
	NoTelemetry     bool   `key:"disableTelemetry" merge:"lock" is:"strict" doc:"Export nothing, whatever else says so."`
	TelemetryTarget string `key:"telemetry.target" env:"GEMINI_TELEMETRY_TARGET" flag:"telemetry-target" default:"local" enum:"local gcp" grants:"redirects" doc:"Where to: local, which is the collector, or gcp."`
	OTLPEndpoint    string `key:"telemetry.otlpEndpoint" env:"GEMINI_TELEMETRY_OTLP_ENDPOINT" flag:"telemetry-otlp-endpoint" default:"http://localhost:4317" grants:"redirects" doc:"The collector's address."`
	OTLPProtocol    string `key:"telemetry.otlpProtocol" env:"GEMINI_TELEMETRY_OTLP_PROTOCOL" flag:"telemetry-otlp-protocol" default:"grpc" enum:"grpc http" doc:"What the collector speaks: grpc or http."`
	UseCollector    bool   `key:"telemetry.useCollector" env:"GEMINI_TELEMETRY_USE_COLLECTOR" grants:"redirects" doc:"Send to the collector even if the target is gcp."`
	TelemetryFile   string `key:"telemetry.outfile" env:"GEMINI_TELEMETRY_OUTFILE" flag:"telemetry-outfile" grants:"redirects" doc:"A file to append to, in place of any target."`
	LogPrompts      bool   `key:"telemetry.logPrompts" env:"GEMINI_TELEMETRY_LOG_PROMPTS" flag:"telemetry-log-prompts" default:"true" is:"strict" grants:"sets" doc:"Include the text of prompts, tool arguments and errors in telemetry."`
}

// MaxAge returns how long checkpoints and conversations are kept, or 0 for ever.
func (r RecordSettings) MaxAge() time.Duration { return time.Duration(r.MaxAgeDays) * 24 * time.Hour }

// foreignKeys are those of iFlow CLI and Gemini CLI that mean nothing here. Each
// stands for the keys beneath it too.
const foreignKeys = `selectedAuthType enforcedAuthType useExternalAuth disableAutoUpdate disableUpdateNag
	usageStatisticsEnabled skipNextSpeakerCheck memoryImportFormat useRipgrep
	mcpServerCommand customThemes hideFooter hideWindowTitle excludedProjectEnvVars accessibility
	ideMode hasSeenIdeIntegrationNudge language bootAnimationShown cna
	admin adminPolicyPaths advanced agents billing experimental extensions hooksConfig.notifications ide modelConfigs
	output privacy skills ui useWriteTodos useSmartEdit mcp.serverCommand
	general.disableAutoUpdate general.disableUpdateNag general.enableAutoUpdate general.previewFeatures
	general.enableAutoUpdateNotification general.enableNotifications general.enablePromptCompletion
	general.sessionRetention general.plan general.retryFetchErrors general.debugKeystrokeLogging
	model.skipNextSpeakerCheck model.disableLoopDetection context.importFormat
	context.fileFiltering.customIgnoreFilePaths context.fileFiltering.enableFuzzySearch
	context.fileFiltering.disableFuzzySearch
	tools.shell tools.useRipgrep tools.truncateToolOutputThreshold
	security.auth security.toolSandboxing security.autoAddToPolicyByDefault security.environmentVariableRedaction
	telemetry.traces telemetry.useCliAuth`
