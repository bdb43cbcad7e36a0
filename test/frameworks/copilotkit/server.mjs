// CopilotKit in front of the LangGraph test server, with both forms of interrupt.
import { LangGraphAgent } from "@ag-ui/langgraph";
import { CopilotRuntime } from "@copilotkit/runtime/v2";
import { createCopilotNodeListener } from "@copilotkit/runtime/v2/node";
import { createServer } from "node:http";

const graph = { deploymentUrl: process.env.LANGGRAPH_URL, graphId: "agent" };
const runtime = new CopilotRuntime({
  agents: {
    legacy: new LangGraphAgent(graph),
    standard: new LangGraphAgent({ ...graph, emitInterruptOutcome: true }),
  },
});

createServer(createCopilotNodeListener({ runtime, basePath: "/api/copilotkit" })).listen(process.env.PORT, "127.0.0.1");
