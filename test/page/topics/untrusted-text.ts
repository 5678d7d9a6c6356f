import { createServer } from "node:http";
import { defineTool, ToolError } from "outlast";
import { z } from "zod";
import { listening } from "../../gateway/support.ts";
import { cast, refundOf, refunds, test } from "../stage.ts";

export function untrustedText(): void {
  let markup = "";
  const { done, tools } = refunds();
  const read = { description: "Reads.", input: z.object({}), effect: "read" } as const;
  const echo = defineTool({ ...read, run: () => markup });
  const fail = defineTool({ ...read, run: () => Promise.reject(new ToolError(markup)) });
  const agent = cast({ agent: { tools: { ...tools, echo, fail } }, model: [] });

  test("keeps markup from a user, a model and a tool inert, even with no policy", async ({
    stage,
    gatewayTo,
    newTab,
    defer,
    expect,
  }) => {
    const hits: string[] = [];
    const decoy = await listening(
      defer,
      createServer((request, response) => response.end(String(hits.push(request.url!)))),
    );
    markup = `<img src="${decoy}/i" onerror="window.ran=1"><script>window.ran=1</script><style>@import "${decoy}/s";</style>`;
    const answer = [
      `Inline ${markup}`,
      `<iframe src="${decoy}/f"></iframe>`,
      `![pixel](${decoy}/p) ![ref][r] [safe](${decoy}/l?a=1&amp;b=2) R&amp;D`,
      `[r]: ${decoy}/r`,
      "[a](javascript:window.ran=1) [b](JaVa&#83;cript:x) [c](data:text/html,x) [d](//localhost/x) [e](/me) <javascript:x>",
      "[f](#token=another)",
      `| Cell |\n|---|\n| ${markup} |`,
      `\`\`\`"><b>\n${markup}\n\`\`\``,
      `${">".repeat(200)} deep`,
      `${"_a ".repeat(8000)}b_`,
    ].join("\n\n");
    const order = `${markup} \u202e12\u200b\u00a0\u3164\u{e0041} אב 100 200`;
    stage
      .mockOf(agent)
      .play([{ reasoning: markup, calls: [{ tool: "echo" }, { tool: "fail" }, refundOf(order)] }, answer]);
    const { url } = await gatewayTo(agent);
    const tab = await newTab({ bypassCSP: true });
    const { page, messages } = tab;
    await page.goto(url);
    await tab.say(markup);

    const shown = page.locator(".request dd");
    expect(JSON.parse((await shown.textContent())!)).toBe(order);
    const marked = ["\\u202e", "\\u200b", "\\u00a0", "\\u3164", "\\udb40\\udc41"];
    expect(await shown.locator("mark").allTextContents()).toEqual(marked);
    // Left to itself, a browser draws the numbers after a Hebrew word as "200 100".
    const [first, second] = await shown.locator("code").evaluate((code) => {
      const text = [...code.childNodes].findLast((node) => node.textContent!.includes("100 200"))!;
      return ["100", "200"].map((number) => {
        const range = new Range();
        range.setStart(text, text.textContent!.indexOf(number));
        range.setEnd(text, range.startOffset + 1);
        const { top, left } = range.getBoundingClientRect();
        return top * 10_000 + left;
      });
    });
    expect(first).toBeLessThan(second!);
    await page.getByLabel("Reason", { exact: true }).fill(markup);
    await tab.button("Approve").click();
    await tab.ended(1);
    expect(done).toEqual([order]);

    for (const summary of await messages.locator("summary").all()) await summary.click();
    expect(await page.locator(".details pre").allTextContents()).toEqual([markup, markup, "1"]);
    for (const place of [".bubble > p", "h1", "nav li", ".reasoning", ".decision", "td", ".code pre"]) {
      expect(await page.locator(place).textContent(), place).toContain(markup.slice(0, 60));
    }
    expect(await page.locator("#app :is(img, script, style, iframe, b)").count()).toBe(0);
    const links = await messages.locator("a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    // The first and the last are a bare address in the markup, which is text to Markdown.
    expect(links).toEqual(["/s", "/p", "/r", "/l?a=1&b=2", "/s"].map((path) => decoy + path));
    expect((await tab.said())[1]).toContain("Image: pixel Image: ref safe R&D");
    expect(await page.evaluate("window.ran")).toBeUndefined();
    expect(tab.requests.filter((request) => !request.url.startsWith(`${url}/`))).toEqual([]);
    expect(hits).toEqual([]);
  });
}
