import { defineTool } from "outlast";
import { z } from "zod";
import { gate } from "../../support/cli.ts";
import { cast, chatIn, HELD, refundOf, refunds, test } from "../stage.ts";
import { hasFocus, pen } from "../support.ts";

export function keyboard(): void {
  const [working, held] = [gate(), pen()];
  let attempts = 0;
  const find = defineTool({
    description: "Finds an order.",
    input: z.object({}),
    effect: "read",
    timeout: HELD,
    retry: { delay: "10ms" },
    async run(_, { progress }) {
      if (++attempts === 1) throw new Error("The shop is busy.");
      progress("Half way.");
      await working.wait();
      return { found: 1 };
    },
  });
  const { done, tools } = refunds();
  const usage = { inputTokens: 1000, outputTokens: 200 };
  const agent = cast({
    agent: { tools: { ...tools, find } },
    modelOptions: { price: { input: 3, output: 15 } },
    model: [
      { calls: [{ tool: "find" }], usage },
      { calls: [refundOf("A-1")], usage },
      { text: "**No** refund:\n\n| A | B |\n|---|---|\n| 1 | `2` |\n\n```sh\nls\n```", usage },
      { stream: held },
      { fault: "denied" },
    ],
  });

  test("works by keyboard alone, and tells what each turn did", async ({ stage, gatewayTo, newTab, expect }) => {
    const temporalUi = "http://localhost:8233/namespaces/default";
    const { url } = await gatewayTo(agent, { temporalUi });
    const tab = await newTab();
    const { page, field } = tab;
    const { keyboard } = page;
    const headers = (await page.goto(url))!.headers();
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
    expect((await fetch(url, { headers: { "if-none-match": headers.etag! } })).status).toBe(304);
    expect(await (await fetch(url)).text()).toMatch(/This page includes preact\.\s+The MIT License/);
    await expect(page.evaluate(`document.body.innerHTML = "<b>"`)).rejects.toThrow(/TrustedHTML/);
    await expect.poll(() => hasFocus(field)).toBe(true);

    const input = await page.context().newCDPSession(page);
    const enter = { type: "rawKeyDown", key: "Enter", code: "Enter" } as const;
    await keyboard.press("Enter");
    await input.send("Input.imeSetComposition", { text: "へんきん", selectionStart: 4, selectionEnd: 4 });
    await input.send("Input.dispatchKeyEvent", { ...enter, windowsVirtualKeyCode: 13 });
    await keyboard.insertText("返金");
    // Safari's order: the composition has ended by the time that its Enter is reported.
    await input.send("Input.dispatchKeyEvent", { ...enter, windowsVirtualKeyCode: 229 });
    await keyboard.press("Shift+Enter");
    await keyboard.type("A-1");
    expect(await field.inputValue()).toBe("返金\nA-1");
    expect(await tab.said()).toEqual([]);
    await keyboard.press("Enter");

    await tab.sees("Half way.");
    await tab.sees("Attempt 2");
    working.open();
    await page.locator(".request .primary[aria-disabled=false]").waitFor();
    expect(await hasFocus(field)).toBe(true);
    for (const _ of ["Approve", "Deny", "Reason"]) await keyboard.press("Shift+Tab");
    await keyboard.type("Too late");
    await keyboard.press("Enter");
    await keyboard.press("Tab");
    expect(await page.locator(":focus").evaluate((each) => getComputedStyle(each).outlineStyle)).toBe("solid");
    await keyboard.press("Enter");
    await tab.ended(1);
    await tab.sees("Denied by you: Too late");
    expect(done).toEqual([]);

    await keyboard.press("Shift+Tab");
    await keyboard.press("Enter");
    const details = await page.locator(".details").textContent();
    expect(details).toMatch(/Failed attempts.*The shop is busy\.Result\{\s+"found": 1/);
    expect(await page.locator(".markdown :is(strong, th, td > code, pre)").allTextContents()).toEqual(
      "No A B 2 ls".split(" "),
    );
    const facts = (turn: number) => page.locator(".facts").nth(turn).locator("span").allTextContents();
    expect(await facts(0)).toEqual(["find, refund (denied)", "3,600 tokens", "cost 0.018", "Temporal"]);
    const { workflowId } = await chatIn(tab, stage.client);
    const link = await page.getByRole("link", { name: "Temporal" }).getAttribute("href");
    expect(link).toBe(`${temporalUi}/workflows/${encodeURIComponent(workflowId)}`);

    await tab.say("Go on.");
    held.write("Once upon");
    await tab.sees("Once upon");
    await keyboard.press("Tab");
    await keyboard.press("Enter");
    await tab.ended(2);
    expect(await hasFocus(field)).toBe(true);
    await keyboard.type("Again.");
    await keyboard.press("Enter");
    await tab.ended(3);
    expect(await page.locator(".failure").textContent()).toMatch(/^The model failed model_failed.*AccessDenied/);
    expect((await facts(2))[0]).toBe("no tools");
    expect(await page.locator("[role=log] > p").allTextContents()).toEqual([
      expect.stringMatching(/^No refund/),
      "Stopped",
      "The model failed",
    ]);
    expect(tab.sent().map(({ text }) => text)).toEqual(["返金\nA-1", "Go on.", "Again."]);
    expect(await tab.accessibilityFaults()).toEqual([]);
  });
}
