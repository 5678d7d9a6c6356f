import { ApplicationFailure, type ApplicationFailureOptions } from "@temporalio/common";

/** A failure that Outlast has dealt with: it carries no stack trace into history, and the SDK does not log it again. */
export function expectedFailure(options: ApplicationFailureOptions): ApplicationFailure {
  const failure = ApplicationFailure.create({ ...options, category: "BENIGN" });
  failure.stack = "";
  return failure;
}
