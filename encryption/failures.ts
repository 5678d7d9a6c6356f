// Temporal's SDK loads this file by its path, for a worker that encrypts.
import { hidingFailures } from "../core/wire/failure-hiding.ts";

export const failureConverter = hidingFailures(() => true);
