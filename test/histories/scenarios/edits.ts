import { expect } from "vitest";
import { record } from "../recorder.ts";
import { call } from "../tools.ts";

record("edits", { model: [call("pay"), "Done.", call("pay"), "Done.", call("pay"), "Done."] }, async ({ chat }) => {
  await chat.import([
    { role: "user", text: "Hi." },
    { role: "assistant", text: "Hello." },
  ]);
  await chat.ask("Pay", { messageId: "m1" });
  const again = await (await chat.regenerate()).answer();
  await chat.rename("Paid");
  const copy = await chat.fork("copy", { before: "m1" });
  const answers = [again, await copy.ask("Pay")];
  expect(answers.map(({ calls }) => calls[0]?.status)).toEqual(["denied", "denied"]);
  await Promise.all([chat.end(), copy.end()]);
  return [chat, copy];
});
