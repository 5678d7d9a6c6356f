import { causeOf } from "../../core/base/text.ts";
import { checkOptions } from "../../core/checks/options.ts";
import { bedrockProtocol } from "./bedrock/protocol.ts";
import type { Exchange } from "./exchange.ts";
import { listen } from "./listen.ts";
import { openaiProtocol } from "./openai/protocol.ts";
import { mockOptions } from "./options.ts";
import type { Stage } from "./protocol.ts";
import { playerOf } from "./script.ts";
import type { MockBehaviour, MockModel, MockModelOptions, MockRefusal, MockRequest } from "./types.ts";
import { Refusal, WireError } from "./wire-error.ts";

/** Starts a model server on loopback that plays `behaviour` and refuses what the real service would refuse. */
export async function startMockModel(behaviour: MockBehaviour, options: MockModelOptions = {}): Promise<MockModel> {
  checkOptions(mockOptions, options, "startMockModel");
  const { port = 0, record = true, guardrail = {} } = options;
  const requests: MockRequest[] = [];
  const refusals: MockRefusal[] = [];
  let player = playerOf(behaviour);

  const stage: Stage = {
    options,
    guardrail,
    accept: (request) => requests.push(record ? request : withoutContent(request)),
    reply: (request) => player(request),
  };
  const [bedrock, openai] = [bedrockProtocol(stage), openaiProtocol(stage)];

  async function serve(exchange: Exchange): Promise<void> {
    const protocol = exchange.path.startsWith("/v1/") || exchange.path === "/props" ? openai : bedrock;
    try {
      await protocol.serve(exchange);
    } catch (error) {
      if (error instanceof Refusal) refusals.push({ message: error.message, body: record ? exchange.body : null });
      // A mistake in the test is a 400, so that the client reports it instead of retrying.
      const failure = error instanceof WireError ? error : new WireError(400, `The mock failed: ${causeOf(error)}`);
      const text = error instanceof Refusal && options.refusalText;
      protocol.fail(exchange, text ? new WireError(failure.status, text) : failure);
    }
  }

  const { url, close } = await listen(port, serve);
  return {
    url,
    env: {
      AWS_ENDPOINT_URL_BEDROCK_RUNTIME: url,
      AWS_ACCESS_KEY_ID: "mock",
      AWS_SECRET_ACCESS_KEY: "mock",
      AWS_REGION: "us-east-1",
      AWS_EC2_METADATA_DISABLED: "true",
    },
    requests,
    refusals,
    guardrail,
    play(next) {
      player = playerOf(next);
    },
    close,
  };
}

function withoutContent(request: MockRequest): MockRequest {
  return { ...request, headers: {}, body: {}, system: "", tools: [], messages: [], text: "", results: [] };
}
