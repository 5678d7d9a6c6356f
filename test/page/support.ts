import { PassThrough } from "node:stream";
import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator } from "playwright-core";
import { expect, vi } from "vitest";
import type { Defer } from "../support/harness.ts";

/** A tab in a profile of its own. The test fails if the page throws or breaks its Content-Security-Policy. */
export async function openTab(browser: Browser, defer: Defer, options: BrowserContextOptions = {}) {
  // Spinners would keep the processor busy through every wait.
  const page = await browser.newPage({ viewport: { width: 800, height: 500 }, reducedMotion: "reduce", ...options });
  page.setDefaultTimeout(60_000);
  const faults: string[] = [];
  const requests: { url: string; body: any }[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => requests.push({ url: request.url(), body: request.postDataJSON() }));
  defer(() => expect(faults).toEqual([]));
  defer(() => page.close());
  const field = page.locator(".composer textarea");
  const messages = page.locator("[aria-label=Messages]");
  /** What the user and the agent said, in order. */
  const said = () => messages.locator(".bubble > p, .markdown").allTextContents();

  return {
    page,
    field,
    messages,
    requests,
    sent: () => requests.filter(({ url }) => url.endsWith("/messages")).map(({ body }) => body),
    button: (name: string) => page.locator(`button:text-is("${name}"), button[aria-label="${name}"]`),
    sees: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    said,
    comesToSay: (texts: string[]) =>
      vi.waitFor(async () => expect(await said()).toEqual(texts), { interval: 250, timeout: 60_000 }),
    /** Waits until that many turns have ended. */
    ended: (turns: number) =>
      messages
        .locator(".facts")
        .nth(turns - 1)
        .waitFor(),
    async say(text: string) {
      await field.fill(text);
      await field.press("Enter");
    },
    async accessibilityFaults(): Promise<string[]> {
      await page.evaluate(`if (!window.axe) { ${axe.source} }`);
      const { violations } = await page.evaluate<axe.AxeResults>(`axe.run({ resultTypes: ["violations"] })`);
      return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    },
  };
}

export function hasFocus(locator: Locator): Promise<boolean> {
  return locator.evaluate((element) => element === document.activeElement);
}

/** A reply's text, which the test writes piece by piece. */
export function pen(): PassThrough {
  return new PassThrough({ objectMode: true });
}

/** A gateway's `auth` that takes the token `ann` or `ann@acme` at its word. */
export function byToken({ headers }: Request) {
  const [id = "", tenant] = headers.get("authorization")?.replace("Bearer ", "").split("@") ?? [];
  return id ? { id, tenant } : undefined;
}
