import { DefaultFailureConverter, type FailureConverter } from "@temporalio/common";
import { KEY_ERROR } from "../base/errors.ts";

/**
 * A codec sees payloads only, so while `isOn` this moves each failure's message and stack trace into one. A key's own
 * failure stays as it is, since it holds no data and its readers may have no key.
 */
export function hidingFailures(isOn: () => boolean): FailureConverter {
  const plain = new DefaultFailureConverter();
  const hiding = new DefaultFailureConverter({ encodeCommonAttributes: true });
  return {
    failureToError: (...given) => plain.failureToError(...given),
    errorToFailure(error, ...rest) {
      const { name, type } = (error ?? {}) as { name?: unknown; type?: unknown };
      const hides = isOn() && name !== KEY_ERROR && type !== KEY_ERROR;
      return (hides ? hiding : plain).errorToFailure(error, ...rest);
    },
  };
}
