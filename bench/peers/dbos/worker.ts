// DBOS runs a workflow in the process that starts it, so this one takes each question over HTTP.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { askModel, lookUp } from "../../bare-steps.ts";

const agent = DBOS.registerWorkflow(
  async (question: string): Promise<string> => {
    const id = DBOS.workflowID as string;
    for (;;) {
      const { text: answer, call } = await DBOS.runStep(() => askModel(id, question), { name: "model" });
      if (!call) return answer;
      await DBOS.runStep(() => lookUp(id, call), { name: "lookup" });
    }
  },
  { name: "agent" },
);

DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.env.BENCH_POSTGRES, logLevel: "error" });
await DBOS.launch();
createServer(async (request, response) => response.end(await agent(await text(request)))).listen(
  Number(process.env.BENCH_PORT),
  "127.0.0.1",
  () => console.error("The worker is ready"),
);
