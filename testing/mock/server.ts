import { ConfigError } from "../../core/base/errors.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import { checkOptions } from "../../core/checks/options.ts";
import { bedrockProtocol } from "./bedrock/protocol.ts";
import type { Exchange } from "./exchange.ts";
import { listen } from "./listen.ts";
import { openaiProtocol } from "./openai/protocol.ts";
import { mockOptions, replyParts } from "./options.ts";
import type { MockState } from "./protocol.ts";
import { QuotaMeter } from "./quota.ts";
import type {
  MockBehaviour,
  MockModel,
  MockModelOptions,
  MockRefusal,
  MockReply,
  MockReplyParts,
  MockRequest,
} from "./types.ts";
import { Refusal, WireError } from "./wire.ts";

/** Starts a model server on loopback that plays `behaviour` and refuses what the real service would refuse. */
export async function startMockModel(behaviour: MockBehaviour, options: MockModelOptions = {}): Promise<MockModel> {
  checkOptions(mockOptions, options, "startMockModel");
  const { port = 0, record = true, guardrail = {}, quota = {} } = options;
  const meter = new QuotaMeter(quota);
  const requests: MockRequest[] = [];
  const refusals: MockRefusal[] = [];
  let player = playerOf(behaviour);

  const state: MockState = {
    options,
    guardrail,
    meter,
    accept: (request) => requests.push(record ? request : withoutContent(request)),
    reply: (request) => player(request),
  };
  const [bedrock, openai] = [bedrockProtocol(state), openaiProtocol(state)];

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
    quota,
    quotaUsed: meter.counts,
    play(next) {
      player = playerOf(next);
    },
    close,
  };
}

function withoutContent(request: MockRequest): MockRequest {
  return { ...request, headers: {}, body: {}, system: "", tools: [], messages: [], text: "", results: [] };
}

/** Gives each request its reply. A script's mistakes are thrown here, before any request. */
function playerOf(behaviour: MockBehaviour): (request: MockRequest) => Promise<MockReplyParts> {
  if (typeof behaviour === "function") return async (request) => partsOf(await behaviour(request), "reply");
  if (!Array.isArray(behaviour)) {
    throw new ConfigError("The mock model plays an array of replies, or a function from a request to a reply.");
  }
  const script = behaviour.map((reply, index) => partsOf(reply, `script.${index}`));
  let played = 0;
  return async ({ text }) => {
    const reply = script[played++];
    if (reply) return reply;
    throw new WireError(
      400,
      `The mock model's script ran out: it has ${script.length} ${script.length === 1 ? "reply" : "replies"}, and ` +
        `this is request ${played}, about ${JSON.stringify(clip(text, 80))}. Add a reply, or play a function.`,
    );
  };
}

function partsOf(reply: MockReply, where: string): MockReplyParts {
  if (typeof reply === "string") return { text: reply };
  checkOptions(replyParts, reply, where);
  return reply;
}
