import { z } from "zod";
import { agUiEventSchema, runInputSchema } from "../ag-ui/protocol.ts";
import { run } from "../ag-ui/run.ts";
import { checkServed, route } from "../route.ts";
import { eventStream, frame } from "../sse.ts";

export const agUi = route({
  name: "runAgUi",
  method: "post",
  path: "/agents/{agent}/ag-ui",
  summary: "An AG-UI run. The thread's id is your id for the conversation.",
  params: z.object({ agent: z.string() }),
  body: runInputSchema,
  exactNumbers: true,
  reply: agUiEventSchema,
  streams: true,
  async handle({ params: { agent }, body: input }, visit) {
    checkServed(visit, agent);
    return eventStream(visit, {
      lastFrame: ({ code, message }) => frame({ type: "RUN_ERROR", code, message }),
      async *frames(signal) {
        for await (const event of run(visit, { agent, input, signal })) yield frame(event);
      },
    });
  },
});
