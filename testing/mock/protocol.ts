import type { Exchange } from "./exchange.ts";
import type { MockGuardrail, MockModelOptions, MockReplyParts, MockRequest } from "./types.ts";
import type { WireError } from "./wire-error.ts";

export interface Protocol {
  /** Throws a WireError to answer with an error. */
  serve(exchange: Exchange): Promise<void>;
  /** Sends the error as a response or, once a stream is open, as its last event. */
  fail(exchange: Exchange, error: WireError): void;
}

/** What the protocols share. */
export interface Stage {
  options: MockModelOptions;
  guardrail: MockGuardrail;
  accept(request: MockRequest): void;
  reply(request: MockRequest): Promise<MockReplyParts>;
}
