// Mastra's Responses API over a scripted model. The first word of a message picks what it does.
import { serve } from "@hono/node-server";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { MastraServer } from "@mastra/hono";
import { Memory } from "@mastra/memory";
import { Hono } from "hono";

async function* reply({ prompt, abortSignal }) {
  const said = prompt.filter(({ role }) => role === "user");
  const text = said.at(-1).content[0].text;
  const [word, argument] = text.split(" ");
  yield { type: "text-start", id: "t" };
  yield { type: "text-delta", id: "t", delta: `Turn ${said.length}: ` };
  if (word === "fail") {
    yield { type: "error", error: new Error("password=hunter2") };
    return;
  }
  if (word === "hold") {
    await fetch(argument, { signal: abortSignal });
  }
  yield { type: "text-delta", id: "t", delta: text };
  yield { type: "text-end", id: "t" };
  yield { type: "finish", finishReason: "stop", usage: { inputTokens: 1, outputTokens: 2, totalTokens: 3 } };
}

const model = {
  specificationVersion: "v2",
  provider: "scripted",
  modelId: "scripted",
  supportedUrls: {},
  doStream: async (options) => ({ stream: ReadableStream.from(reply(options)) }),
};
const agent = new Agent({ id: "echo", name: "Echo", instructions: "Repeat the message.", model, memory: new Memory() });
const mastra = new Mastra({ agents: { echo: agent }, storage: new InMemoryStore() });

const app = new Hono();
await new MastraServer({ app, mastra }).init();
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT) });
