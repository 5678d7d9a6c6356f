import { ConfigError } from "../../core/base/errors.ts";
import { clip } from "../../core/base/text.ts";
import { checkOptions } from "../../core/checks/options.ts";
import { replyParts } from "./options.ts";
import type { MockBehaviour, MockReply, MockReplyParts, MockRequest } from "./types.ts";
import { WireError } from "./wire-error.ts";

/** Gives each request its reply. A script's mistakes are thrown here, before any request. */
export function playerOf(behaviour: MockBehaviour): (request: MockRequest) => Promise<MockReplyParts> {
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
