import { serveGateway } from "../../gateway/support.ts";
import { freePort } from "../../support/cli.ts";
import { refundOf, refunds, test } from "../stage.ts";
import { pen } from "../support.ts";

export function failures(): void {
  test("says why the model is waited for, marks a stopped reply, retries, and settles after the turn", async ({
    world,
    defer,
    newTab,
    expect,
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
    const [gateway, tab] = await Promise.all([serveGateway(defer, { client: opened.client }), newTab()]);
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
}
