//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

const prompt = "count the calls"

// agent says how to run one of the contestants. In its settings and variables,
// $MODEL is the scripted model's address.
type agent struct {
	name, program string
	args, env     []string
	// settings is what goes into the file of that name in its home folder.
	file, settings string
	// tool runs a command, which goes into its arguments for the %s.
	tool, toolArgs string
}

func (b *bench) iflow(provider string) agent {
	return agent{
		name: "iflow, " + provider, program: filepath.Join(b.scratch, "iflow"), args: []string{"--yolo", "-p", prompt},
		env: []string{"GEMINI_SANDBOX=" + provider, "GEMINI_SANDBOX_IMAGE=" + os.Getenv("IFLOW_TEST_IMAGE"), "GEMINI_CLI_TRUST_WORKSPACE=true",
			"IFLOW_BASE_URL=$MODEL/v1", "IFLOW_API_KEY=scripted-key", "IFLOW_MODEL_NAME=scripted"},
		// The long conversation is neither stopped nor summarized.
		file: ".iflow/settings.json", settings: `{"maxSessionTurns": -1, "tokensLimit": 10000000}`,
		tool: "run_shell_command", toolArgs: `{"command":%s}`,
	}
}

// rivals returns the peers, Codex first.
func (b *bench) rivals() ([]agent, error) {
	if b.peers == "" {
		return nil, nil
	}
	modules := filepath.Join(b.peers, "node_modules")
	// The command that npm installs only starts this one, by way of Node.
	codex, _ := filepath.Glob(filepath.Join(modules, "@openai/codex-linux-*/vendor/*/*/codex"))
	if len(codex) == 0 {
		return nil, fmt.Errorf("%s has no Codex\nhint: see docs/performance.md", modules)
	}
	quiet := `"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}`
	return []agent{{
		name: "Codex", program: codex[0], args: []string{"exec", "--sandbox", "workspace-write", prompt}, env: []string{"SCRIPTED_KEY=scripted-key"},
		file: ".codex/config.toml", settings: `model = "scripted"
			model_provider = "scripted"
			check_for_update_on_startup = false
			analytics.enabled = false
			model_providers.scripted = { name = "scripted", base_url = "$MODEL/v1", env_key = "SCRIPTED_KEY", wire_api = "responses" }`,
		tool: "exec_command", toolArgs: `{"cmd":%s}`,
	}, {
		name: "Gemini CLI", program: filepath.Join(modules, ".bin/gemini"), args: []string{"-m", "gemini-2.5-flash", "--yolo", "-p", prompt},
		env:  []string{"GOOGLE_GEMINI_BASE_URL=$MODEL", "GEMINI_API_KEY=scripted-key", "GEMINI_CLI_TRUST_WORKSPACE=true"},
		file: ".gemini/settings.json", settings: `{"security": {"auth": {"selectedType": "gemini-api-key"}}, ` + quiet + `}`,
		tool: "run_shell_command", toolArgs: `{"command":%s}`,
	}, {
		name: "Qwen Code", program: filepath.Join(modules, ".bin/qwen"), args: []string{"--yolo", "-p", prompt},
		env:  []string{"OPENAI_BASE_URL=$MODEL/v1", "OPENAI_API_KEY=scripted-key", "OPENAI_MODEL=scripted"},
		file: ".qwen/settings.json", settings: `{"security": {"auth": {"selectedType": "openai"}}, ` + quiet + `}`,
		tool: "run_shell_command", toolArgs: `{"command":%s,"is_background":false}`,
	}}, nil
}
