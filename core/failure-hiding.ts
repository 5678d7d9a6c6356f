import { DefaultFailureConverter, type FailureConverter } from "@temporalio/common";
import { doubtIn } from "./doubt.ts";
import { KEY_ERROR } from "./key-error.ts";

/**
 * A codec sees payloads only, so while `isOn` this moves each failure's message and stack trace into one. Two failures
 * stay as they are, since they hold no data and their readers may have no key: a key's own, and a query's doubt.
 */
export function hidingFailures(isOn: () => boolean): FailureConverter {
  const plain = new DefaultFailureConverter();
  const hiding = new DefaultFailureConverter({ encodeCommonAttributes: true });
  return {
    failureToError: (...given) => plain.failureToError(...given),
    errorToFailure(error, ...rest) {
      const { name, type, message } = (error ?? {}) as { name?: unknown; type?: unknown; message?: unknown };
      const isDoubt = name === "Error" && typeof message === "string" && doubtIn(error) !== undefined;
      const hides = isOn() && name !== KEY_ERROR && type !== KEY_ERROR && !isDoubt;
      return (hides ? hiding : plain).errorToFailure(error, ...rest);
    },
  };
}
