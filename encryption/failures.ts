// Temporal's SDK loads this file by its path, for a process that encrypts or has a codec of the user's.
import { hidingFailures } from "../core/wire/failure-hiding.ts";

export const failureConverter = hidingFailures(() => true);
