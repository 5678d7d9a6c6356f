// The example's own agent, with a point at which the test can stop each stage of a refund.
import { fileURLToPath } from "node:url";
import { loadConfig } from "outlast/worker";

const { refunds } = (await loadConfig(fileURLToPath(new URL("../../examples/refunds", import.meta.url)))).agents;
const tool = refunds.tools.refund_order;

const reach = (point, customer) => fetch(`${process.env.POINTS_URL}/${point}:${customer}`);
const after = (point, stage) => async (input, context) => {
  await reach(point, context.actor.id);
  return stage(input, context);
};

const toolOf = (customer) => ({
  ...tool,
  input: tool.input.refine(() => reach("schema", customer)),
  check: after("check", tool.check),
  needsApproval: after("needsApproval", tool.needsApproval),
  async run(input, context) {
    const refund = await after("marked", tool.run)(input, context);
    await reach("paid", customer);
    if (customer === "reconcile") throw new Error("The provider's answer was lost.");
    return refund;
  },
  toModel: (result) => reach("toModel", customer).then(() => tool.toModel(result)),
  reconcile: after("reconcile", tool.reconcile),
});

const tools = ({ actor }) => ({ ...refunds.tools, refund_order: toolOf(actor.id) });

export default { agents: { refunds: { ...refunds, tools, onRequest: after("onRequest", refunds.onRequest) } } };
