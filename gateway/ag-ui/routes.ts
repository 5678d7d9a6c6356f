import { z } from "zod";
import { checkServed, route } from "../route.ts";
import { eventStream, frame } from "../sse.ts";
import { agUiEventSchema, runInputSchema } from "./protocol.ts";
import { run } from "./run.ts";

const runAgent = route({
  name: "runAgUi",
  method: "post",
  path: "/agents/{agent}/ag-ui",
  summary: "An AG-UI run. The thread's id is your id for the conversation.",
  params: z.object({ agent: z.string() }),
  body: runInputSchema,
  exactNumbers: true,
  takesFiles: true,
  reply: agUiEventSchema,
  streams: true,
  async handle({ params: { agent }, body: input }, context) {
    checkServed(context, agent);
    return eventStream(context, {
      lastFrame: ({ code, message }) => frame({ type: "RUN_ERROR", code, message }),
      async *frames(signal) {
        for await (const event of run(context, { agent, input, signal })) yield frame(event);
      },
    });
  },
});

export const AG_UI_ROUTES = [runAgent];
