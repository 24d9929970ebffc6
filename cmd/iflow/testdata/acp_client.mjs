// Drives iflow with the protocol's own SDK: node acp_client.mjs SDK IFLOW
// It prints what the SDK has understood, and copies each line of iflow's to the file $LINES_FILE.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { setTimeout } from "node:timers/promises";

const { client, methods, ndJsonStream, PROTOCOL_VERSION } = await import(process.argv[2]);
const { session } = methods.agent;
const place = { cwd: process.cwd(), mcpServers: [] };

async function withIflow(flag, work) {
  const iflow = spawn(process.argv[3], [flag], { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(iflow, "exit");
  const copy = new TransformStream({
    transform(chunk, next) {
      appendFileSync(process.env.LINES_FILE, chunk);
      next.enqueue(chunk);
    },
  });
  const result = await client({ name: "test" })
    .onNotification(methods.client.session.update, ({ params: { update } }) => {
      console.log(update.sessionUpdate, update.title ?? update.status ?? JSON.stringify(update.content?.text ?? ""));
    })
    .onRequest(methods.client.session.requestPermission, ({ params: { toolCall, options } }) => {
      console.log("asked", toolCall.kind, JSON.stringify(toolCall.content[0]));
      return { outcome: { outcome: "selected", optionId: options.find((o) => o.kind === "allow_once").optionId } };
    })
    .connectWith(ndJsonStream(Writable.toWeb(iflow.stdin), Readable.toWeb(iflow.stdout).pipeThrough(copy)), async (agent) => {
      const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
      await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION, clientCapabilities });
      return work(agent);
    });
  iflow.stdin.end();
  console.log("exit", (await closed)[0]);
  return result;
}

async function prompt(agent, sessionId, text) {
  const { stopReason } = await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] });
  console.log("stopped", stopReason);
}

const sessionId = await withIflow("--acp", async (agent) => {
  const { sessionId } = await agent.request(session.new, place);
  await prompt(agent, sessionId, "edit it");
  const waiting = prompt(agent, sessionId, "now wait");
  while (!existsSync("started")) await setTimeout(20);
  await agent.notify(session.cancel, { sessionId });
  await waiting;
  return sessionId;
});

await withIflow("--experimental-acp", async (agent) => {
  const { sessions } = await agent.request(session.list, { cwd: place.cwd });
  console.log("listed", sessions.map((s) => s.sessionId === sessionId && s.title).join());
  await agent.request(session.load, { sessionId, ...place });
  console.log("loaded");
  await prompt(agent, sessionId, "go on");
});
