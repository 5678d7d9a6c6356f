// Checks the options that are handed on to Temporal's SDK.
import { z } from "zod";
import { functionOption, optionsObject } from "./options.ts";

const PREBUILT = "Outlast's workflow is bundled ahead of time, so it cannot load your module.";

function refused(message: string): z.ZodType {
  return z.custom((value) => Array.isArray(value) && value.length === 0, { error: message }).optional();
}

/** By its methods and not its class, since the caller may have another copy of the SDK. */
function withMethods(methods: string[], error: string): z.ZodType {
  return z.custom((value) => methods.every((name) => typeof Object(value)[name] === "function"), { error });
}

export const dataConverterOption = optionsObject({
  payloadCodecs: z.array(withMethods(["encode", "decode"], "expected a codec, with encode and decode")).optional(),
  payloadConverterPath: refused(`${PREBUILT} All that it sends is plain JSON. Give it only your payloadCodecs.`),
  failureConverterPath: refused(`${PREBUILT} Leave this out: Outlast passes each failure's text through your codecs.`),
  externalStorage: refused("Outlast must find and delete the payloads that it stores. Set OUTLAST_STORAGE instead."),
}).optional();

const interceptorList = z.array(z.custom((value) => Object(value) === value, "expected an interceptor")).optional();

export const clientInterceptorsOption = optionsObject({
  workflow: interceptorList,
  schedule: interceptorList,
  activity: interceptorList,
  nexus: interceptorList,
}).optional();

export const workerInterceptorsOption = optionsObject({
  activity: z.array(functionOption).optional(),
  client: clientInterceptorsOption,
  workflowModules: refused(`${PREBUILT} Activity and client interceptors do work.`),
}).optional();

export const clientConnectionOption = withMethods(
  ["ensureConnected", "withDeadline", "withAbortSignal"],
  "expected a Connection of @temporalio/client",
).optional();
