// One file, so that one browser serves every test.
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { defineTool, ToolError } from "outlast";
import { createGateway } from "outlast/gateway";
import type { Browser, Request } from "playwright-core";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { z } from "zod";
import travel from "../../examples/use-chat/outlast.config.ts";
import { appServer } from "../../examples/use-chat/server.ts";
import { seconds, startIssuer } from "../gateway/issuer.ts";
import { at, listening, newId, serveGateway } from "../gateway/support.ts";
import { launchBrowser } from "../support/browser.ts";
import { freePort, gate, project, projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { scheduledIn } from "../support/history.ts";
import { programOrSkip } from "../support/programs.ts";
import { spawnWorker } from "../support/worker-process.ts";
import shop from "./shop.config.mjs";
import { hasFocus, openTab, pen } from "./support.ts";

const SHOP = new URL("shop.config.mjs", import.meta.url);

/** The shop's tool, and the orders that it has refunded. */
function refunds() {
  const done: string[] = [];
  return { done, tools: { refund: { ...shop.agents.agent.tools.refund, run: ({ order }) => done.push(order) } } };
}

const refundOf = (order: string) => ({ tool: "refund", input: { order } });

describe.skipIf(!(await programOrSkip("chromium")))("the chat page", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  test("shows each text once, through a reload, a killed gateway and a killed worker", async ({ world, defer }) => {
    const lost = pen();
    const opened = await world({
      model: [
        { stream: lost },
        { text: "Let me refund it.", calls: [refundOf("A-1")] },
        "It is refunded.",
        "You are welcome.",
      ],
    });
    const port = await freePort();
    const gateway = projectOf(opened).start(["serve", "--port", `${port}`, "--config", fileURLToPath(SHOP)]);
    const [worker, tab] = await Promise.all([
      spawnWorker(opened, { config: SHOP, defer }),
      openTab(browser, defer),
      gateway.sees(/is ready/),
    ]);
    await tab.page.goto(`http://127.0.0.1:${port}`);
    await tab.say("Refund A-1.");
    lost.write("Let me");
    await tab.comesToSay(["Refund A-1.", "Let me"]);

    await tab.field.fill("Thanks.");
    await tab.page.reload();
    await tab.comesToSay(["Refund A-1.", "Let me"]);
    lost.write(" think about");
    await tab.comesToSay(["Refund A-1.", "Let me think about"]);

    gateway.child.kill("SIGKILL");
    await Promise.all([gateway.finished, worker.kill()]);
    await tab.sees("Reconnecting");
    await tab.field.press("Enter");
    await tab.sees("This message is kept");

    const { done, tools } = refunds();
    await opened.addWorker({ agent: { tools } });
    const server = createServer(createGateway({ client: opened.client, agents: ["agent"] }).listener);
    defer(() => server.close().closeAllConnections());
    server.listen(port, "127.0.0.1");
    await tab.sees("Queued");
    await tab.button("Approve").click();
    await tab.ended(2);
    const whole = ["Refund A-1.", "Let me refund it.", "It is refunded.", "Thanks.", "You are welcome."];
    expect(await tab.said()).toEqual(whole);
    expect(await tab.page.locator(".call").allTextContents()).toEqual(["refundA-1DoneApproved by you"]);
    expect(await tab.page.locator(".banner").count()).toBe(0);
    expect(done).toEqual(["A-1"]);
    const tries = tab.sent().filter(({ text }) => text === "Thanks.");
    expect(tries.length).toBeGreaterThan(1);
    expect(new Set(tries.map(({ messageId }) => messageId)).size).toBe(1);
  });

  test("the useChat example shows each text once, through a reload and a killed worker", async ({ world, defer }) => {
    const lost = pen();
    const opened = await world({
      model: [
        { calls: [{ tool: "time_zone", input: {} }] },
        { text: "May I?", calls: [{ tool: "book", input: { time: "09:00", zone: "Europe/Oslo" } }] },
        { stream: lost },
        "It is booked.",
      ],
    });
    const config = fileURLToPath(new URL("../../examples/use-chat/outlast.config.ts", import.meta.url));
    const env = { ...opened.mock.env, OUTLAST_TASK_QUEUE: opened.settings.taskQueue };
    const worker = project({}, env).start(["worker", "--config", config]);
    const [url, { page, button }] = await Promise.all([
      appServer(opened.client).then((server) => listening(defer, server)),
      openTab(browser, defer, { timezoneId: "Europe/Oslo" }),
      worker.sees(/is ready/),
    ]);
    const comesToSay = (texts: string[]) =>
      expect.poll(() => page.locator("article p").allTextContents(), { interval: 250 }).toEqual(texts);
    await page.goto(url);
    await page.getByLabel("Message").fill("Book a call.");
    await page.keyboard.press("Enter");
    await button("Approve").click();
    lost.write("All");
    await comesToSay(["Book a call.", "May I?", "All"]);
    await page.reload();
    lost.write(" set");
    await comesToSay(["Book a call.", "May I?", "All set"]);

    worker.child.kill("SIGKILL");
    await opened.addWorker({ config: { agents: { travel: { ...travel.agents.travel, model: opened.model() } } } });
    await comesToSay(["Book a call.", "May I?", "It is booked."]);
    const results = opened.mock.requests.map(({ results }) => JSON.stringify(results[0]?.content));
    const booked = expect.stringContaining("Booked for 09:00");
    expect(results).toEqual([undefined, '{"zone":"Europe/Oslo"}', booked, booked]);
    expect(await page.locator("[role=alert]").count()).toBe(0);
  });

  test("keeps markup from a user, a model and a tool inert, even with no policy", async ({ start, defer }) => {
    const hits: string[] = [];
    const decoy = await listening(
      defer,
      createServer((request, response) => response.end(String(hits.push(request.url!)))),
    );
    const markup = `<img src="${decoy}/i" onerror="window.ran=1"><script>window.ran=1</script><style>@import "${decoy}/s";</style>`;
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
    ].join("\n\n");
    const order = `${markup} \u202e12\u200b\u00a0\u3164\u{e0041} אב 100 200`;
    const { done, tools } = refunds();
    const read = { description: "Reads.", input: z.object({}), effect: "read" } as const;
    const echo = defineTool({ ...read, run: () => markup });
    const fail = defineTool({ ...read, run: () => Promise.reject(new ToolError(markup)) });
    const { client } = await start({
      agent: { tools: { ...tools, echo, fail } },
      model: [{ reasoning: markup, calls: [{ tool: "echo" }, { tool: "fail" }, refundOf(order)] }, answer],
    });
    const { url } = await serveGateway(defer, { client });
    const tab = await openTab(browser, defer, { bypassCSP: true });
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

  test("keeps users apart, under a path, with tokens that reach no URL", async ({ start, defer }) => {
    const { done, tools } = refunds();
    const { client } = await start({
      agent: { tools },
      model: ({ text, step }) => (text === "Refund A-1." && step === 0 ? { calls: [refundOf("A-1")] } : `Re: ${text}`),
    });
    const issuer = await startIssuer(defer);
    const { url, server } = await serveGateway(defer, {
      client,
      basePath: "/help/chat",
      auth: { ...issuer.auth, forwardToken: false },
      isApprover: ({ id }) => id === "dana",
    });
    const logged: string[] = [];
    server.on("request", (request) => logged.push(`${request.url} ${request.headers.referer}`));
    const home = `${url}/help/chat`;
    const [ann, other] = await Promise.all([openTab(browser, defer), openTab(browser, defer)]);

    await ann.page.goto(`${home}#token=${await issuer.token("ann")}`);
    await ann.say("Refund A-1.");
    await ann.sees("Waiting for an approver");
    expect(await ann.button("Approve").count()).toBe(0);
    const { hash } = new URL(ann.page.url());
    expect(hash).toMatch(/^#\/agent\/\w+$/);

    await other.page.goto(`${home}/${hash}`);
    const paste = async (token: string) => {
      await other.page.getByLabel("Access token").fill(token);
      await other.button("Sign in").click();
    };
    await other.sees("Sign in to chat");
    await paste("nonsense");
    await other.sees("That token was refused");
    await paste(await issuer.token("bob"));
    await other.sees("No conversations yet");
    await other.sees("How can I help?");
    await other.say("Hello.");
    await other.ended(1);
    expect(other.page.url()).toBe(`${home}/${hash}`);
    expect(await other.said()).toEqual(["Hello.", "Re: Hello."]);

    // Bob's token runs out with a message unsent. Dana, next in his tab, must neither see it nor send it.
    await other.page.route("**/messages", (route) => route.abort());
    await other.say("Private.");
    await other.sees("This message is kept");
    await other.page.goto(`${home}/#token=${await issuer.token("bob", { exp: seconds(-1) })}`);
    await other.sees("Your sign-in has expired");
    await other.page.unrouteAll({ behavior: "wait" });
    await paste(await issuer.token("dana"));
    await other.sees("How can I help?");
    await other.page.getByRole("link", { name: "Requests" }).click();
    await other.sees("agent, for ann");
    await other.button("Approve").click();
    await ann.ended(1);
    await ann.sees("Approved by dana");
    expect(done).toEqual(["A-1"]);
    expect(await ann.said()).toEqual(["Refund A-1.", "Re: Refund A-1."]);
    expect(await ann.page.locator("nav li").count()).toBe(1);
    expect(await other.page.locator("nav li").count()).toBe(0);

    await other.button("Sign out").click();
    await paste(await issuer.token("bob"));
    await other.page.getByRole("link", { name: "Hello." }).click();
    await other.ended(2);
    expect(await other.said()).toEqual(["Hello.", "Re: Hello.", "Private.", "Re: Private."]);
    await other.button("Sign out").click();
    expect(await other.page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toMatch(/eyJ|bob/);

    // This token runs out while the page sits idle.
    await ann.page.goto(`${home}#token=${await issuer.token("ann", { exp: seconds(2) })}`);
    await ann.sees("Your sign-in has expired");
    expect(await ann.page.locator("body").textContent()).not.toContain("A-1");
    expect(logged.filter((line) => line.includes("eyJ") || !line.startsWith("/help/chat"))).toEqual([]);
  });

  test("works by keyboard alone, and tells what each turn did", async ({ start, defer }) => {
    const [working, held] = [gate(), pen()];
    let attempts = 0;
    const find = defineTool({
      description: "Finds an order.",
      input: z.object({}),
      effect: "read",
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
    const { client } = await start({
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
    const temporalUi = "http://localhost:8233/namespaces/default";
    const { url } = await serveGateway(defer, { client, temporalUi });
    const tab = await openTab(browser, defer);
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
    const [{ workflowId }] = await client.list();
    const link = await page.getByRole("link", { name: "Temporal" }).getAttribute("href");
    expect(link).toBe(`${temporalUi}/workflows/${encodeURIComponent(workflowId)}`);

    await tab.say("Go on.");
    held.write("Once upon");
    await tab.sees("Once upon");
    await keyboard.press("Tab");
    await keyboard.press("Enter");
    await tab.ended(2);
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

  test("fits a phone in the dark, loses no message on a poor network, and settles calls", async ({ start, defer }) => {
    const wide = "wide".repeat(40);
    const text = `${wide}\n\n| ${wide} |\n|---|\n| 1 |\n\n\`\`\`\n${wide}\n\`\`\``;
    const run = () => Promise.reject(new Error("The line went dead."));
    const { client, mock } = await start({
      agent: { tools: { refund: { ...refunds().tools.refund, onUnknown: "hold", run } } },
      model: [{ text, calls: [refundOf(wide)] }, { calls: [refundOf("A-2")] }, "Done."],
    });
    const { url } = await serveGateway(defer, { client, limits: { bodyBytes: 1000 } });
    const phone = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };
    const tab = await openTab(browser, defer, { ...phone, colorScheme: "dark" });
    const { page, field } = tab;
    await page.goto(url);

    // The message arrives, but no answer comes back until after a reload.
    await page.route("**/agents/*/conversations/**", async (route) => {
      if (route.request().method() === "POST" && tab.sent().length === 1) await route.fetch();
      await route.abort();
    });
    await tab.say(wide);
    expect(await field.inputValue()).toBe(`${wide}\n`);
    await tab.button("Send").tap();
    await tab.sees("This message is kept");
    await page.reload();
    await tab.sees("This message is kept");
    await page.unrouteAll({ behavior: "wait" });
    await tab.sees("Approval needed");
    expect(await tab.said()).toEqual([wide, expect.stringContaining(wide)]);
    expect(new Set(tab.sent().map(({ messageId }) => messageId)).size).toBe(1);

    await field.fill(wide.repeat(10));
    await tab.button("Send").tap();
    await tab.sees(/Not delivered\. A body may have/);
    const overflowing = await page.evaluate(() =>
      [...document.querySelectorAll("html, .scroller, .call, .arguments, .reply, .composer")]
        .filter((each) => each.scrollWidth > Math.min(each.clientWidth, 320))
        .map((each) => each.className),
    );
    expect(overflowing).toEqual([]);
    expect(await tab.accessibilityFaults()).toEqual([]);
    await tab.button("Edit").tap();
    expect(await field.inputValue()).toBe(wide.repeat(10));

    await field.fill("Never mind.");
    await tab.button("Send").tap();
    await tab.button("Withdraw").tap();
    await tab.sees("Stopped.");
    expect(mock.requests).toHaveLength(1);
    expect(await tab.button("Approve").count()).toBe(1);

    await tab.button("Conversations").tap();
    expect(await page.locator("dialog li").textContent()).toMatch(/^wide.*Waiting$/);
    await page.getByRole("link", { name: "New conversation" }).tap();
    await tab.sees("How can I help?");
    await page.locator("dialog").waitFor({ state: "detached" });

    await page.goBack();
    for (const choice of ["It did not happen", "It happened"]) {
      await tab.button("Approve").tap();
      await tab.button(choice).tap();
    }
    await tab.ended(2);
    expect(await page.locator(".call :is(.status, .decision)").allTextContents()).toEqual([
      ...["Failed", "Approved by you", "Settled as not done by you"],
      ...["Done · 1 failed attempt", "Approved by you", "Settled as done by you"],
    ]);
  });

  test("says why the model is waited for, marks a stopped reply, retries, and settles after the turn", async ({
    world,
    defer,
  }) => {
    const half = pen();
    const opened = await world({
      model: [{ stream: half }, { calls: [refundOf("A-1")] }, { fault: "denied" }, "It is unsure."],
    });
    let runs = 0;
    const run = () => Promise.reject(new Error(`Run ${++runs} lost its connection.`));
    const agent = { tools: { refund: { ...refunds().tools.refund, needsApproval: false, run } } };
    const endpoint = `http://127.0.0.1:${await freePort()}`;
    const misled = await opened.addWorker({ agent, modelOptions: { endpoint, retry: undefined } });
    const [gateway, tab] = await Promise.all([serveGateway(defer, { client: opened.client }), openTab(browser, defer)]);
    await tab.page.goto(gateway.url);
    await tab.say("Hello.");
    await tab.sees("Waiting for the model, which is not answering");
    expect(await tab.messages.locator(".outage").textContent()).toMatch(/ECONNREFUSED|reach/);

    await misled.shutdown();
    await opened.addWorker({ agent });
    half.write("Good mor");
    await tab.comesToSay(["Hello.", "Good mor"]);
    await tab.button("Stop").click();
    await tab.sees("Stopped before the reply was finished.");
    await tab.sees(/about \d+ tokens/);
    expect(await tab.messages.locator(".outage, .retry").count()).toBe(0);

    await tab.say("Refund A-1.");
    await tab.button("Retry").click();
    await tab.comesToSay(["Hello.", "Good mor", "Refund A-1.", "It is unsure."]);
    await tab.sees("refund (outcome unknown)");
    expect([runs, await tab.messages.locator(".failure").count()]).toEqual([1, 0]);

    await tab.page.setViewportSize({ width: 1200, height: 700 });
    await expect.poll(() => opened.client.requests()).toHaveLength(1);
    await tab.page.getByRole("link", { name: "Requests" }).click();
    await tab.sees("Stays open until it is settled");
    await tab.button("It did not happen").click();
    await tab.sees("Settled as not done");
    await tab.page.goBack();
    await tab.sees("refund (failed)");
    expect(await tab.messages.locator(".call").count()).toBe(1);
  });

  test("takes messages back with no worker, and says so only once that is durable", async ({ world, defer }) => {
    const { addClient, addWorker, mock } = await world();
    const { url } = await serveGateway(defer, { client: await addClient({ timeout: "6s" }) });
    const tab = await openTab(browser, defer);
    const { page } = tab;
    await page.goto(url);

    // The first message is held up on its way, and the way for its cancel is cut until after a reload.
    for (const path of ["**/messages", "**/cancel"]) await page.route(path, (route) => route.abort());
    await tab.say("Pay once.");
    await tab.button("Discard").click();
    await tab.sees("the message may still run");
    await page.reload();
    await tab.sees("the message may still run");
    expect(await tab.said()).toEqual(["Pay once."]);
    await page.unrouteAll({ behavior: "wait" });
    await tab.comesToSay([]);
    const held = tab.requests.find((request) => request.url.endsWith("/messages"))!;
    expect((await page.request.post(held.url, { data: held.body })).status()).toBe(200);

    await tab.say("Pay twice.");
    await tab.button("Withdraw").click();
    await tab.comesToSay([]);
    await tab.say("Hello.");
    await tab.sees("Waiting to start");
    await addWorker();
    await tab.sees("Done.");
    expect(mock.requests.map(({ text }) => text)).toEqual(["Hello."]);
    expect(JSON.stringify(mock.requests[0]!.body)).not.toContain("Pay");
  });

  test("shows a new tab what queues, withdraws it there, and tells of a late refusal", async ({ start, defer }) => {
    const { tools } = refunds();
    const opened = await start({ agent: { tools }, model: [{ calls: [refundOf("A-1")] }, "Refunded."] });
    const web = await serveGateway(defer, { client: await opened.addClient({ timeout: "6s" }) });
    const first = await openTab(browser, defer);
    await first.page.goto(web.url);
    await first.say("Refund A-1.");
    await first.sees("Approval needed");
    await first.say("Refund A-2.");
    await first.sees("Queued");
    const address = first.page.url();
    const path = new URL(first.requests.find(({ url }) => url.endsWith("/messages"))!.url).pathname;
    await first.page.close();

    const tab = await openTab(browser, defer);
    await tab.page.goto(address);
    await tab.comesToSay(["Refund A-1.", "Refund A-2."]);
    await tab.button("Withdraw").click();
    await tab.sees("Stopped.");

    // Two messages fill the inbox to within 2 KB.
    for (const messageId of ["big-1", "big-2"]) await web.post(path, { messageId, text: "x".repeat(196_000) });
    const { body } = await web.get(path.replace("/messages", ""));
    expect(body.queued).toMatchObject([{ messageId: "big-1", text: "x".repeat(196_000) }, { messageId: "big-2" }]);
    await opened.worker.shutdown();
    await tab.say("No room. ".repeat(300));
    await tab.sees("Queued");
    await opened.addWorker({ agent: { tools } });
    await tab.sees(/Not delivered\. The inbox .* is full/);
    expect(opened.mock.requests).toHaveLength(1);
  });

  test("scrolls only for a reader at the end, and catches up after silence, hiding and a reset", async ({
    start,
    defer,
  }) => {
    const held = pen();
    const { client, mock, temporal, histories } = await start({
      model: ({ text }) => (text === "Go on." ? { stream: held } : `Re: ${text}`),
    });
    const gateway = await serveGateway(defer, { client });
    const id = newId();
    let workflowId = "";
    for (let turn = 1; turn <= 22; turn++) {
      ({ workflowId } = (await gateway.post(at(id, "/messages"), { text: `${turn}`, messageId: `m${turn}` })).body);
    }
    const chat = client.conversationOf(workflowId);
    await chat.turn("m22").answer();
    const tab = await openTab(browser, defer);
    const { page, messages } = tab;
    await page.clock.install();
    await page.goto(`${gateway.url}/#/agent/${id}`);
    await tab.ended(20);
    expect((await tab.said())[0]).toBe("3");
    const gap = () => messages.evaluate((each) => each.scrollHeight - each.scrollTop - each.clientHeight);
    const topOf = async (text: string) => (await messages.getByText(text, { exact: true }).boundingBox())!.y;
    await expect.poll(gap).toBeLessThan(2);

    await tab.say("Go on.");
    held.write(`${"Line.\n\n".repeat(30)}First.`);
    await tab.sees("First.");
    await expect.poll(gap).toBeLessThan(2);
    await messages.evaluate((each) => each.scrollTo(0, 0));
    await tab.button("Go to the latest").waitFor();
    const before = await topOf("Re: 3");
    await tab.button("Show earlier messages").click();
    await tab.ended(22);
    held.write(`${"\n\nLine.".repeat(30)}\n\nSecond.`);
    await tab.sees("Second.");
    expect(Math.abs((await topOf("Re: 3")) - before)).toBeLessThan(2);

    await tab.button("Go to the latest").click();

    const isStream = (request: Request) => request.url().endsWith("/events");
    await Promise.all([page.waitForResponse((each) => isStream(each.request())), page.clock.fastForward(45_000)]);

    // A headless tab is never hidden. One that is lets go of its stream, and catches up when it is shown.
    const setHidden = (value: boolean) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
      }, value);
    const letGo = page.waitForEvent("requestfailed", isStream);
    await setHidden(true);
    held.end("\n\nThird.");
    await letGo;
    await setHidden(false);
    await tab.ended(23);
    expect((await tab.said()).at(-1)).toBe(`${"Line.".repeat(30)}First.${"Line.".repeat(30)}Second.Third.`);
    await expect.poll(gap).toBeLessThan(2);

    mock.play(() => "Anew.");
    const lastReply = scheduledIn(await histories(chat)).findLast(
      (each) => each.activityType?.name === "outlast.model",
    );
    await temporal.workflowService.resetWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId },
      workflowTaskFinishEventId: lastReply!.workflowTaskCompletedEventId,
      requestId: id,
    });
    await tab.sees("Anew.");
    expect((await tab.said()).slice(-3)).toEqual(["Re: 22", "Go on.", "Anew."]);
    await chat.end();
    await tab.sees("This conversation has ended");
    expect(await tab.field.count()).toBe(0);
  });
});
