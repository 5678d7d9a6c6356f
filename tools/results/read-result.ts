import { z } from "zod";
import { ToolError } from "../../core/base/errors.ts";
import { headWithin } from "../../core/base/text.ts";
import { type AnyTool, defineTool } from "../../core/define/tool.ts";
import type { Blobs } from "../../stores/index.ts";

const PAGE_BYTES = 16 * 1024;

/** The built-in tool with which a model pages through a cut result. It reaches only its own conversation's blobs. */
export function readResultTool(blobs: Blobs): AnyTool {
  return defineTool({
    description:
      "Read a tool result that was cut, one page of its JSON text at a time. Start at offset 0, then pass each page's `next` until it is null.",
    input: z.object({
      ref: z
        .string()
        .regex(/^[0-9a-f]{64}$/)
        .describe("From the note beside the cut result."),
      offset: z.int().min(0).default(0),
    }),
    effect: "read",
    async run({ ref, offset }, { workflowId }) {
      const bytes = await blobs.get(workflowId, ref);
      if (!bytes) throw new ToolError("No result has that ref. Copy it exactly from the note beside the cut result.");
      const whole = new TextDecoder().decode(bytes);
      const text = headWithin(whole.slice(offset, offset + PAGE_BYTES), PAGE_BYTES);
      const next = offset + text.length;
      return { offset, next: next < whole.length ? next : null, length: whole.length, text };
    },
  });
}
