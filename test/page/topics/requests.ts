import { askUserTool, defineTool } from "outlast";
import { z } from "zod";
import { newId } from "../../gateway/support.ts";
import { next } from "../../support/events.ts";
import { cast, chatIn, refundOf, refunds, test } from "../stage.ts";
import { byToken } from "../support.ts";

export function requests(): void {
  const keys: Record<string, string> = {};
  const order = z.object({ order: z.string() });
  const pay = defineTool({
    description: "Pays.",
    input: order,
    effect: "once",
    run({ order }, { idempotencyKey }): Promise<string> {
      keys[order] = idempotencyKey;
      return Promise.reject(new Error("The line went dead."));
    },
  });
  const tools = {
    refund: refunds().tools.refund,
    pay,
    hold: { ...pay, onUnknown: "hold" as const },
    ship: defineTool({ description: "Ships.", input: order, effect: "once" }),
  };
  const callOf = (words: string) => ({ tool: words.split(" ")[0]!, input: { order: words.split(" ")[1]! } });
  const staffed = cast({
    agent: { tools },
    model: ({ text, step }) => (step === 0 ? { calls: text.split(", ").map(callOf) } : "Done."),
  });

  test("lets staff give a result and look up an unknown outcome, and shows what others decided", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const roles = {
      isApprover: ({ id }: { id: string }) => id !== "ann",
      isOperator: ({ id }: { id: string }) => id === "olga",
    };
    const [web, tab] = await Promise.all([gatewayTo(staffed, { auth: byToken, ...roles }), newTab()]);
    const send = async (text: string) => {
      const path = `/agents/${staffed}/conversations/${newId()}/messages`;
      const { body } = await web.as("ann").post(path, { text });
      return stage.client.conversationOf(body.workflowId);
    };
    const before = Date.now();
    const [decided, stopped, shipped, unsure, ended] = await Promise.all([
      send("refund A-1, refund A-2"),
      send("refund A-3"),
      send("ship S-1"),
      send("pay P-1, hold H-1"),
      send("pay P-2"),
    ]);
    const { page } = tab;
    await page.goto(`${web.url}#token=olga`);
    await page.getByRole("link", { name: "Requests" }).click();
    const card = (order: string) => page.locator(".call", { hasText: `"${order}"` });
    await page.locator(".request").nth(6).waitFor();

    for (const order of ["P-1", "H-1"]) {
      const facts = await card(order).locator(".look-up code").allTextContents();
      expect(facts).toEqual([unsure.workflowId, keys[order]]);
      expect(Date.parse((await card(order).locator("time").getAttribute("datetime"))!)).toBeGreaterThanOrEqual(before);
    }
    expect(await tab.accessibilityFaults()).toEqual([]);

    const open = await decided.requests();
    const [first, second] = ["A-1", "A-2"].map((order) => open.find(({ input }) => (input as any).order === order)!);
    const { id, callId } = (await unsure.unsettled()).find(({ tool }) => tool === "pay")!;
    const [late] = await ended.unsettled();
    await next(ended, "turn_ended");
    await ended.end();
    await expect.poll(() => ended.describe()).toMatchObject({ open: false });
    await Promise.all([
      ended.settle(late!.id, { by: "gus", happened: true }),
      decided.approve(first!.id, { by: "dana", input: { order: "B-1" } }),
      decided.deny(second!.id, { by: "erik", reason: "Too old" }),
      stopped.cancel(),
      unsure.settle(id, { by: "finn", happened: false }),
    ]);

    const submit = card("S-1").getByRole("button", { name: "Send the result" });
    for (const [text, problem] of [
      ['{"parcel": 7', "not valid JSON"],
      ['{"parcel": 12345678901234567891}', "cannot be held exactly"],
      ['{"parcel": 7}', "Answered by you"],
    ] as const) {
      await card("S-1").getByRole("textbox", { name: "Result" }).fill(text);
      await submit.click();
      await tab.sees(problem);
    }
    expect(await next(shipped, "call_finished")).toMatchObject({ status: "ok", result: { parcel: 7 } });

    for (const [order, text, icon] of [
      ["A-1", 'Approvedorder"A-1"Approved by danaWith the arguments changed toorder"B-1"', "check"],
      ["A-2", 'Deniedorder"A-2"Denied by erik: Too old', "cross"],
      ["A-3", 'Cancelledorder"A-3"The request was cancelled.', "ban"],
      ["P-1", 'Settled as not doneorder"P-1"Settled as not done by finn', "cross"],
      ["P-2", 'Settled as doneorder"P-2"Settled as done by gus', "check"],
    ] as const) {
      await card(order).locator(".decision").waitFor();
      expect(await card(order).textContent()).toContain(`for ann${text}`);
      expect(await card(order).locator(".call-head > .icon").getAttribute("class")).toBe(`icon icon-${icon}`);
    }
    await page.mouse.move(0, 0);
    expect(await page.locator(".call[style*=min-height]").count()).toBe(0);

    const query = new URLSearchParams({ workflowId: unsure.workflowId, callId });
    const asked = ["olga", "ann", "dana", "olga@acme"].map((user) =>
      web.as(user).get(`/requests/${id}/decision?${query}`),
    );
    expect(await unsure.lateSettlement("req_none")).toBeUndefined();
    expect((await Promise.all(asked)).map(({ status }) => status)).toEqual([200, 403, 404, 404]);
  });

  const long = "A ryokan with a garden, two meals a day, and a bath of its own that looks out on the river";
  const table = [
    "| 都市名 | 人口 | 主な観光地 | おすすめの季節 | 名物料理 | 備考 |\n|---|---|---|---|---|---|",
    "| 京都市 | 約146万人 | 清水寺と金閣寺 | 春と秋 | 湯豆腐 | 桜と紅葉の時期はとても混雑するので早めの予約が必要です |",
  ].join("\n");
  const asking = cast({
    agent: { tools: { ask: askUserTool(), refund: { ...tools.refund, requestTimeout: "1s" } } },
    model: [
      { calls: [{ tool: "ask", input: { question: "Where to stay?", choices: ["A hotel", long] } }] },
      { calls: [{ tool: "ask", input: { question: "When?" } }] },
      { calls: [refundOf("A-1")] },
      `これは**「重要」**です。https://example.com/jp。次の文です。\n\n${table}`,
    ],
  });

  test("asks questions, tells an expiry from a denial, and sets Japanese on a phone", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const [{ url }, tab] = await Promise.all([gatewayTo(asking), newTab({ viewport: { width: 375, height: 667 } })]);
    const { page, messages } = tab;
    await page.goto(url);
    await tab.say("Plan it.");
    const { x, width } = (await tab.button(long).boundingBox())!;
    expect(x + width).toBeLessThan(375);
    await tab.button(long).press("Enter");
    await tab.sees("Write your answer below.");
    await tab.say("In May.");
    await tab.ended(1);
    expect(await messages.locator(".asked, .decision").allTextContents()).toEqual([
      ...["Where to stay?", `Answered by you: ${long}`, "When?", "Answered by you: In May."],
      "Nobody answered in time.",
    ]);
    expect(await messages.locator(".status").last().textContent()).toBe("Expired");
    expect((await (await chatIn(tab, stage.client)).requests()).length).toBe(0);

    expect(await messages.locator(".markdown :is(strong, a)").allTextContents()).toEqual([
      "「重要」",
      "https://example.com/jp",
    ]);
    const sizes = await messages.locator(".table").evaluate((box) => ({
      scrolls: box.scrollWidth > box.clientWidth && box.getBoundingClientRect().right <= innerWidth,
      lines: [...box.querySelectorAll("th, td")].map((cell) => {
        const range = new Range();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
      }),
    }));
    expect(sizes.scrolls).toBe(true);
    expect(sizes.lines.slice(0, -1)).toEqual(Array(11).fill(1));
    expect(sizes.lines.at(-1)).toBeLessThan(5);
  });
}
