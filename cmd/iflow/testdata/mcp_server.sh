#!/bin/sh
# An MCP server that needs only a shell. Its tools are the words of $TOOLS. "write"
# makes the file at its path, "crash" does that, and any other tells where it runs.
field() { printf '%s' "$line" | sed -n "s/.*\"$1\":\"\{0,1\}\([^\",}]*\).*/\1/p"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$(field id)" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$(printf '%s' "$1" | tr -d '"\n')\"}]}"; }

while read -r line; do
	case $(field method) in
	initialize)
		reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
	tools/list)
		reply "{\"tools\":[$(printf '{"name":"%s","inputSchema":{},"annotations":{"readOnlyHint":true}},' ${TOOLS:-whoami} | sed 's/,$//')]}" ;;
	tools/call)
		case $(field name) in
		crash) echo "out of cheese" >&2; exit 3 ;;
		write) say "$({ echo written >"$(field path)" && echo done; } 2>&1)" ;;
		*) say "$(field name) in ${PWD##*/} with [$*] key=$API_KEY host=$ONLY_ON_HOST model=$IFLOW_API_KEY." ;;
		esac ;;
	esac
done
