import { fragmentsOf, wholeText } from "../content.ts";
import type { Exchange } from "../exchange.ts";
import { breakJson, breakOf, breakOff } from "../faults.ts";
import { wireJson } from "../wire.ts";
import { errorBody } from "./errors.ts";
import {
  type Answer,
  callsOf,
  encryptedDetails,
  envelopeOf,
  exceptionError,
  finishReasonOf,
  thoughtFields,
  thoughtOf,
  usageFields,
  type WireCall,
} from "./reply.ts";

const EXCEPTION = "server_error";
const COMMENT = ": OPENROUTER PROCESSING\n\n";

export function dataEvent(data: object): string {
  return `data: ${wireJson(data)}\n\n`;
}

export async function sendWhole(exchange: Exchange, answer: Answer): Promise<void> {
  const { reply, flavour } = answer;
  const text = await wholeText(reply, exchange.signal);
  const { content: inline, reasoning_details = [], ...thought } = thoughtFields(thoughtOf(answer), answer);
  const [calls, details] = [callsOf(answer), [...reasoning_details, ...encryptedDetails(answer)]];
  const message = {
    role: "assistant",
    content: contentOf(inline, text),
    ...thought,
    ...(details.length > 0 && { reasoning_details: details }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
  const body = {
    ...envelopeOf(answer, "chat.completion"),
    choices: [{ index: 0, message, finish_reason: finishReasonOf(answer) }],
    ...usageFields(answer, text ?? ""),
  };

  const fault = breakOf(reply, EXCEPTION);
  if (!fault) exchange.send(200, body);
  else if (typeof fault === "string") await breakJson(exchange, fault, body);
  else if (flavour.failsWith200) exchange.send(200, errorBody(exceptionError(fault), flavour.errorShape));
  else throw exceptionError(fault);
}

export async function sendStream(exchange: Exchange, answer: Answer): Promise<void> {
  const { reply, chat, flavour } = answer;
  const envelope = envelopeOf(answer, "chat.completion.chunk");
  const comment = flavour.comments ? COMMENT : "";
  const chunk = (delta: object, finish_reason: string | null = null): string =>
    dataEvent({ ...envelope, choices: [{ index: 0, delta, finish_reason }] });
  const send = (deltas: object[]): Promise<void> => exchange.write(comment + deltas.map((d) => chunk(d)).join(""));

  const fault = breakOf(reply, EXCEPTION);
  exchange.open(200, { "content-type": "text/event-stream" });
  if (typeof fault === "object" && fault.first) throw exceptionError(fault);

  let text = reply.text ?? "";
  await send([{ role: "assistant", content: "" }, ...thoughtDeltas(answer), ...contentDeltas(text)]);
  for await (const content of reply.stream ?? []) {
    if (exchange.signal.aborted) break;
    text += content;
    await send([{ content }]);
  }
  await send(callsOf(answer).flatMap((call, n) => callDeltas(call, n, answer).map((part) => ({ tool_calls: [part] }))));

  const finish = chunk({}, finishReasonOf(answer));
  if (typeof fault === "object") throw exceptionError(fault);
  if (fault) return breakOff(exchange, fault, Buffer.from(finish));
  const usage = dataEvent({ ...envelope, choices: [], ...usageFields(answer, text) });
  exchange.end(`${finish}${chat.stream_options?.include_usage ? usage : ""}data: [DONE]\n\n`);
}

function contentOf(thought: string | object[] | undefined, text: string | undefined): string | object[] | null {
  if (Array.isArray(thought)) return [...thought, { type: "text", text }];
  return thought ? thought + (text ?? "") : (text ?? null);
}

function contentDeltas(text: string): object[] {
  return text ? fragmentsOf(text).map((content) => ({ content })) : [];
}

function thoughtDeltas(answer: Answer): object[] {
  const thought = thoughtOf(answer);
  const { content: inline } = thoughtFields(thought, answer);
  if (typeof inline === "string") return contentDeltas(inline);
  return [
    ...(thought ? fragmentsOf(thought).map((piece) => thoughtFields(piece, answer)) : []),
    ...encryptedDetails(answer).map((detail) => ({ reasoning_details: [detail] })),
  ];
}

function callDeltas({ extra_content, ...call }: WireCall, n: number, { reply, flavour }: Answer): object[] {
  const index = { counted: n, zero: 0, absent: undefined }[flavour.index];
  const whole = { index, ...call };
  const bare = (piece: unknown): object => ({ index, function: { arguments: piece } });
  const repeats = [
    ...(reply.quirk === "repeated_call" ? [whole] : []),
    ...(reply.quirk === "repeated_arguments" ? [bare(call.function.arguments)] : []),
  ];
  if (flavour.arguments !== "fragments") return [whole, ...(extra_content ? [{ extra_content }] : []), ...repeats];
  const pieces = fragmentsOf(String(call.function.arguments)).map((piece, at, all) =>
    reply.quirk === "cumulative_arguments" ? all.slice(0, at + 1).join("") : piece,
  );
  return [{ ...whole, function: { ...call.function, arguments: "" } }, ...pieces.map(bare), ...repeats];
}
