import { ToolError } from "../core/errors.ts";

/** A failure for good that may have come after the effect. The call is an error, and keeps its claim. */
export class UnprovenFailure extends ToolError {}
