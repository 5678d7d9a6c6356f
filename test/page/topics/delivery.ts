import { serveGateway } from "../../gateway/support.ts";
import { refundOf, refunds, test } from "../stage.ts";

export function delivery(): void {
  test("takes messages back with no worker, and says so only once that is durable", async ({
    world,
    defer,
    newTab,
    expect,
  }) => {
    const { addClient, addWorker, mock } = await world();
    const { url } = await serveGateway(defer, { client: await addClient({ timeout: "6s" }) });
    const tab = await newTab();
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

  test("shows a new tab what queues, withdraws it there, and tells of a late refusal", async ({
    start,
    defer,
    newTab,
    expect,
  }) => {
    const { tools } = refunds();
    const opened = await start({ agent: { tools }, model: [{ calls: [refundOf("A-1")] }, "Refunded."] });
    const web = await serveGateway(defer, { client: await opened.addClient({ timeout: "6s" }) });
    const first = await newTab();
    await first.page.goto(web.url);
    await first.say("Refund A-1.");
    await first.sees("Approval needed");
    await first.say("Refund A-2.");
    await first.sees("Queued");
    const address = first.page.url();
    const path = new URL(first.requests.find(({ url }) => url.endsWith("/messages"))!.url).pathname;
    await first.page.close();

    const tab = await newTab();
    await tab.page.goto(address);
    await tab.comesToSay(["Refund A-1.", "Refund A-2."]);
    await tab.button("Withdraw").click();
    await tab.sees("Withdrawn.");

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
}
