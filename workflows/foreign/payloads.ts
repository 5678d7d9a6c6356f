// The SDK fails a workflow task on a payload that it cannot decode, and a foreign worker may send any. That would hold
// the call, and its turn, for ever. So in a call's own workflow, such a payload is replaced before the SDK reads it.
import { defaultPayloadConverter, type Payload, type WorkflowInternalsInterceptor } from "@temporalio/workflow";
import { isJsonObject, type Json } from "../../core/base/json.ts";

const UNREADABLE = "outlastUnreadableEncoding";

export const replaceUnreadablePayloads: WorkflowInternalsInterceptor = {
  activate(input, next) {
    for (const job of input.activation.jobs ?? []) replaceIn(job.resolveActivity ?? job.resolveChildWorkflowExecution);
    next(input);
  },
};

/** The encoding of a result that could not be read, or undefined for any other result. */
export function unreadableEncodingOf(result: Json): string | undefined {
  const encoding = isJsonObject(result) ? result[UNREADABLE] : undefined;
  return typeof encoding === "string" ? encoding : undefined;
}

function replaceIn(value: unknown): void {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
  if ("metadata" in value) Object.assign(value, readable(value as Payload));
  else Object.values(value).forEach(replaceIn);
}

function readable(payload: Payload): Payload {
  const encoding = String.fromCharCode(...(payload.metadata?.encoding?.subarray(0, 100) ?? []));
  const asJson = { ...payload, metadata: defaultPayloadConverter.toPayload({}).metadata };
  const candidate = encoding === "json/protobuf" ? asJson : payload;
  try {
    defaultPayloadConverter.fromPayload(candidate);
    return candidate;
  } catch {
    return defaultPayloadConverter.toPayload({ [UNREADABLE]: encoding });
  }
}
