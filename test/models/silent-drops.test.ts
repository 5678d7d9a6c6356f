import { expect, test } from "vitest";
import { DroppedContext } from "../../models/openai/silent-drops.ts";

const messages = ["user", "assistant", "user"].map((role) => ({ role, content: "word ".repeat(1200) }));
const reported = { tokens: 3600, fingerprint: "fp_ollama" };

test("a worker that did not send the last step notices that Ollama dropped a little", async () => {
  const checked = new DroppedContext().check({ messages }, reported, async () => reported.tokens + 4);
  await expect(checked).rejects.toThrow("dropped the start of the prompt");
});

test("it checks a conversation that was read whole only once", async () => {
  const context = new DroppedContext();
  let probes = 0;
  const count = async (): Promise<number> => {
    probes += 1;
    return reported.tokens + 64;
  };
  await context.check({ messages }, reported, count);
  await context.check({ messages }, reported, count);
  expect(probes).toBe(1);
});
