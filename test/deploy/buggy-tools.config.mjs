import { bedrock, defineConfig, defineTool, ToolError } from "outlast";
import { z } from "zod";

export function configFor(env) {
  // The server would close an idle connection during a block, and the next request on it would fail.
  const headers = { connection: "close" };
  const reach = (point, signal) => fetch(`${env.POINTS_URL}/${point}`, { signal, headers });
  const toolWith = (effect, run) =>
    defineTool({
      description: "A tool.",
      input: z.object({ id: z.string(), ms: z.number().optional() }),
      effect,
      heartbeatTimeout: env.HEARTBEAT,
      run,
    });

  /** An effect in two halves, so that a test can hold it in the middle. */
  async function pay({ id }, { signal }) {
    signal.addEventListener("abort", () => reach(`${id}:aborted`));
    await reach(`${id}:began`, signal);
    await reach(`${id}:ended`, signal);
    if (id === "declined") throw new ToolError("Declined.");
    return "Paid.";
  }

  async function block({ id, ms }) {
    await reach(`${id}:began`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    return "Woke.";
  }

  function fail(id) {
    throw new TypeError(`The card of ${id} is bad.`);
  }

  const tools = {
    pay: toolWith("once", pay),
    blocks: toolWith("once", block),
    forgets_await: toolWith("read", ({ id }) => void reach(id).then(() => fail(id))),
    throws_later: toolWith("read", ({ id }) => void reach(id).then(() => setTimeout(fail, 0, id))),
  };
  const model = bedrock("us.amazon.nova-pro-v1:0", { endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME });
  return defineConfig({ agents: { agent: { model, tools } } });
}

export default configFor(process.env);
