import { expect, test } from "vitest";
import { tokensOf } from "../../gateway/page/state/markdown.ts";

function marksIn(tokens: any[] = []): string[] {
  return tokens.flatMap(({ type, text, href, tokens }) => [
    ...(/^(strong|em|del|link)$/.test(type) ? [`${type} ${href ?? text}`] : []),
    ...marksIn(tokens),
  ]);
}

test.for<[string, ...string[]]>([
  ["これは**「重要」**です", "strong 「重要」"],
  ["**注意：**次の*（注）*と~~「旧」~~です", "strong 注意：", "em （注）", "del 「旧」"],
  ["这是**“重点”**内容", "strong “重点”"],
  ["**스크립트(script)**는", "strong 스크립트(script)"],
  ["3~5日、10~20人"],
  ["snake_case_name, 2 * 3 * 4 and **bold**", "strong bold"],
  ["https://example.com/jp。次の文です。", "link https://example.com/jp"],
  [
    "（https://a.example/x）と「http://www.b.example」、c@d.example。",
    "link https://a.example/x",
    "link http://www.b.example",
    "link mailto:c@d.example",
  ],
  [
    "见https://a.example/?q=1，或https://b.example/docs了解更多！",
    "link https://a.example/?q=1",
    "link https://b.example/docs",
  ],
  ["https://a.example/docs에서 https://b.example/を見る", "link https://a.example/docs", "link https://b.example/"],
  [
    "https://ja.wikipedia.org/wiki/レオナルド・ダ・ヴィンチを参照",
    "link https://ja.wikipedia.org/wiki/レオナルド・ダ・ヴィンチ",
  ],
  [
    "“https://a.example/x”—or https://b.example/Café_(1)…",
    "link https://a.example/x",
    "link https://b.example/Café_(1)",
  ],
  ["(https://a.example/x)です", "link https://a.example/x"],
  ["[地図](https://a.example/京都、駅)です", "link https://a.example/京都、駅"],
])("reads %s", ([text, ...marks]) => {
  expect(marksIn(tokensOf(text))).toEqual(marks);
});

test.for<[string, string]>([
  ["emphasis that never closes", `${"_a ".repeat(3300)}b_\n\n`.repeat(25)],
  ["a table whose rows leave out their cells", `${"|a".repeat(4000)}\n${"|-".repeat(4000)}\n${"b\n".repeat(9000)}`],
  ["more elements than a tab can draw", `${"*a* ".repeat(1000)}\n\n`.repeat(60)],
  ["an endless item of a list", `- ${"a\n".repeat(125_000)}`],
  ["quotes in quotes", `${">".repeat(100_000)} a`],
])("gives up on %s", ([, text]) => {
  expect(tokensOf(text)).toBeUndefined();
});

test("leaves a very long paragraph as it is, and reads those around it", () => {
  const long = `${"_a ".repeat(8000)}b_`;
  expect([...tokensOf(`**Before**\n\n${long}`)!]).toMatchObject([
    { tokens: [{ type: "strong" }] },
    { type: "space" },
    { tokens: [{ type: "verbatim", raw: long }] },
  ]);
});
