// What the full run's workers and gateway serve: agent.mjs, and every feature that the small run has no time for.
import {
  activityTool,
  askUserTool,
  bedrock,
  CallFailedError,
  codeTool,
  defineConfig,
  handoffTool,
  wakeTool,
} from "outlast";
import basic from "./agent.mjs";
import { report } from "./report.mjs";
import { optionsOf, runOf, toolOf } from "./tools.mjs";

const { agent } = basic.agents;
const undoPayment = runOf("undo:pay_undoable", "once");
const foreign = (name, effect, options) =>
  activityTool({ ...optionsOf(name, effect), activity: name, taskQueue: "foreign", ...options });

const tools = {
  ...agent.tools,
  look_whole: toolOf("look_whole", "read", { padding: 300_000, maxResultBytes: 310_000 }),
  look_foreign: foreign("look_foreign", "read", { maxResultBytes: 1024 }),
  pay_foreign: foreign("pay_foreign", "once"),
  pay_undoable: toolOf("pay_undoable", "once", {
    undo: ({ op, ms }, _result, context) => undoPayment({ op: `${op}.undo`, ms }, context),
  }),
  run_code: codeTool(),
  remind: wakeTool(),
  ask_user: askUserTool(),
};

/** A hook that makes one call. The transcript says how that ended. */
const calling =
  (tool, place) =>
  async ({ call, workflowId, turn }) => {
    await call(tool, { op: `${workflowId}/${turn}.${place}`, fate: "fine", ms: 100 }).catch((error) => {
      if (!(error instanceof CallFailedError)) throw error;
    });
  };

// The window is wide, so that a context grows to a large payload and is not compacted.
const common = {
  ...agent,
  model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", { contextWindow: 2_000_000 }),
};

export default defineConfig({
  ...basic,
  agents: {
    agent: { ...common, tools: { ...tools, hand_over: handoffTool("colleague") } },
    colleague: {
      ...common,
      tools: { ...tools, hand_over: handoffTool("agent") },
      beforeTurn: calling("pay", "before"),
      afterTurn: calling("put", "after"),
    },
    clerk: {
      model: common.model,
      onRequest: agent.onRequest,
      tools: { pay: tools.pay, put: tools.put },
      // Every scheduled run has the same message, so the model takes the run's name from here.
      instructions: ({ schedule }) => `This is run${Date.parse(schedule.scheduledAt)}.`,
      onResult: ({ answer, error }, { workflowId, idempotencyKey: key }) =>
        report("result", { workflowId, key, text: answer?.text ?? error.message }),
    },
  },
  // Without `auth`, all users of the gateway share one allowance.
  gateway: { limits: { requestsPerMinute: 100_000, messagesPerMinute: 100_000, streamsPerUser: 1000 } },
});
