import { fragmentsOf, wholeText } from "../content.ts";
import type { Exchange } from "../exchange.ts";
import { breakJson, breakOf, breakOff } from "../faults.ts";
import { errorBody } from "./errors.ts";
import type { Flavour } from "./flavours.ts";
import {
  type Answer,
  callsOf,
  encryptedDetails,
  envelopeOf,
  exceptionError,
  finishReasonOf,
  thoughtFields,
  thoughtOf,
  usageOf,
  type WireCall,
} from "./reply.ts";

const EXCEPTION = "server_error";
const COMMENT = ": OPENROUTER PROCESSING\n\n";

export function dataEvent(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export async function sendWhole(exchange: Exchange, answer: Answer): Promise<void> {
  const { reply, flavour } = answer;
  const text = await wholeText(reply, exchange.signal);
  const { content: inline, reasoning_details = [], ...thought } = thoughtFields(thoughtOf(answer), flavour);
  const [calls, details] = [callsOf(answer), [...reasoning_details, ...encryptedDetails(answer)]];
  const message = {
    role: "assistant",
    content: inline ? inline + (text ?? "") : (text ?? null),
    ...thought,
    ...(details.length > 0 && { reasoning_details: details }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
  const body = {
    ...envelopeOf(answer, "chat.completion"),
    choices: [{ index: 0, message, finish_reason: finishReasonOf(answer) }],
    usage: usageOf(answer, text ?? ""),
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
  await send(
    callsOf(answer).flatMap((call, n) => callDeltas(call, n, flavour).map((part) => ({ tool_calls: [part] }))),
  );

  const finish = chunk({}, finishReasonOf(answer));
  if (typeof fault === "object") throw exceptionError(fault);
  if (fault) return breakOff(exchange, fault, Buffer.from(finish));
  const usage = dataEvent({ ...envelope, choices: [], usage: usageOf(answer, text) });
  exchange.end(`${finish}${chat.stream_options?.include_usage ? usage : ""}data: [DONE]\n\n`);
}

function contentDeltas(text: string): object[] {
  return text ? fragmentsOf(text).map((content) => ({ content })) : [];
}

function thoughtDeltas(answer: Answer): object[] {
  const thought = thoughtOf(answer);
  const { content: inline } = thoughtFields(thought, answer.flavour);
  if (inline) return contentDeltas(inline);
  return [
    ...(thought ? fragmentsOf(thought).map((piece) => thoughtFields(piece, answer.flavour)) : []),
    ...encryptedDetails(answer).map((detail) => ({ reasoning_details: [detail] })),
  ];
}

function callDeltas({ extra_content, ...call }: WireCall, n: number, flavour: Flavour): object[] {
  const index = { counted: n, zero: 0, absent: undefined }[flavour.index];
  if (flavour.arguments !== "fragments") return [{ index, ...call }, ...(extra_content ? [{ extra_content }] : [])];
  const pieces = fragmentsOf(String(call.function.arguments));
  return [
    { index, ...call, function: { ...call.function, arguments: "" } },
    ...pieces.map((piece) => ({ index, function: { arguments: piece } })),
  ];
}
