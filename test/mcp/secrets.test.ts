import { expect, test } from "vitest";
import { withoutSecrets } from "../../tools/mcp/transport/secrets.ts";

const secret = 'to/ken+"a b"???>>';
const base64 = (text: string): string => Buffer.from(text).toString("base64");

test.each([
  secret,
  encodeURIComponent(secret),
  "to%2Fken%2B%22a+b%22%3F%3F%3F%3E%3E",
  JSON.stringify(secret).slice(1, -1),
  Buffer.from(secret).toString("base64url"),
  base64(`Bearer ${secret}`),
])("a secret that a server echoes as %s is masked", (echo) => {
  expect(withoutSecrets({ text: `Bad token=${echo}.` }, [secret])).toEqual({ text: "Bad token=[secret]." });
});

test("a file in base64 is left whole", () => {
  const data = base64(`abcproduction12 is the name of a key${"x".repeat(5_000_000)}`);
  expect(withoutSecrets(data, ["production12"]) === data).toBe(true);
});
