import type { UIMessage } from "ai";
import type { UIMessage as UIMessage7 } from "ai-7";
import { toUIMessages } from "outlast/client";
import { expectTypeOf, test } from "vitest";

test("a transcript's messages fit both versions of the AI SDK", () => {
  expectTypeOf(toUIMessages([])).toExtend<UIMessage[]>();
  expectTypeOf(toUIMessages([])).toExtend<UIMessage7[]>();
});
