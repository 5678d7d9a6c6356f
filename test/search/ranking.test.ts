import { expect, test } from "vitest";
import { rankingOf } from "../../tools/search/ranking.ts";
import { hasBfcl, readBfcl, recallOf } from "./bfcl.ts";

const TOOLS = {
  getHTTPStatusCode: "Asks a server.",
  cancel_subscription: "Ends it.",
  "GitHub.openPullRequest": "Proposes a change.",
  constructor: "Builds a house.",
  a: "注文をキャンセルして返金します。",
  b: "指定した都市の天気予報を取得します。",
  c: "查询航班状态",
  d: "주문을 취소합니다",
  e: "Отправляет письмо клиенту.",
  f: "Réserve une table dans un café.",
  g: "ค้นหาร้านอาหารใกล้เคียง",
  h: "カレンダーに予定を追加する",
};
const schema = { properties: { to: { items: { properties: { postalCode: {}, by: { enum: ["courier"] } } } } } };
const ranking = rankingOf([
  ...Object.entries(TOOLS).map(([name, description]) => ({ name, description, schema: {} })),
  { name: "send", description: "Sends it.", schema, server: "logistics" },
]);

test.each([
  ["http status", "getHTTPStatusCode"],
  ["cancelling my subscriptions", "cancel_subscription"],
  ["cancelSubscription", "cancel_subscription"],
  ["stop", "cancel_subscription"],
  ["github", "GitHub.openPullRequest"],
  ["repo pull", "GitHub.openPullRequest"],
  ["constructor", "constructor"],
  ["a", "a"],
  ["返金してほしい", "a"],
  ["ｷｬﾝｾﾙ", "a"],
  ["明日の東京の天気は？", "b"],
  ["我的航班", "c"],
  ["주문 취소", "d"],
  ["отправить письма", "e"],
  ["reserver cafe", "f"],
  ["ร้านอาหาร", "g"],
  ["来週の予定をカレンダーへ", "h"],
  ["postal code", "send"],
  ["courier", "send"],
  ["logistics", "send"],
  ["zebra ?!", undefined],
  ["__proto__ (", undefined],
])("a search for %s finds %s first", async (query, name) => {
  expect((await ranking)(query)[0]).toBe(name);
});

test.runIf(hasBfcl)("recall on BFCL beats the 98% of plain BM25", async () => {
  const { tools, questions } = readBfcl("multiple");
  expect(recallOf(await rankingOf(tools), questions)).toBeGreaterThan(98);
});
