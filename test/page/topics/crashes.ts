import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { createGateway } from "outlast/gateway";
import travel from "../../../examples/use-chat/outlast.config.ts";
import { appServer } from "../../../examples/use-chat/server.ts";
import { listening } from "../../gateway/support.ts";
import { freePort, project, projectOf } from "../../support/cli.ts";
import { spawnWorker } from "../../support/worker-process.ts";
import { refundOf, refunds, test } from "../stage.ts";
import { pen } from "../support.ts";

const SHOP = new URL("../shop.config.mjs", import.meta.url);

export function crashes(): void {
  test("shows each text once, through a reload, a killed gateway and a killed worker", async ({
    world,
    defer,
    newTab,
    expect,
  }) => {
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
      newTab(),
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

    const server = createServer(createGateway({ client: opened.client, agents: ["agent"] }).listener);
    defer(() => server.close().closeAllConnections());
    server.listen(port, "127.0.0.1");
    await tab.sees("Queued");
    await tab.sees("Waiting for the agent, which is not responding");
    expect(await tab.said()).toEqual(["Refund A-1.", "Let me think about", "Thanks."]);
    expect(await tab.accessibilityFaults()).toEqual([]);
    await tab.page.reload();
    await tab.comesToSay(["Refund A-1.", "Let me think about", "Thanks."]);
    await tab.sees(/Waiting for the agent|Reconnecting/);

    const { done, tools } = refunds();
    await opened.addWorker({ agent: { tools } });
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

  test("the useChat example shows each text once, through a reload and a killed worker", async ({
    world,
    defer,
    newTab,
    expect,
  }) => {
    const lost = pen();
    const opened = await world({
      model: [
        { calls: [{ tool: "time_zone", input: {} }] },
        { text: "May I?", calls: [{ tool: "book", input: { time: "09:00", zone: "Europe/Oslo" } }] },
        { stream: lost },
        "It is booked.",
      ],
    });
    const config = fileURLToPath(new URL("../../../examples/use-chat/outlast.config.ts", import.meta.url));
    const env = { ...opened.mock.env, OUTLAST_TASK_QUEUE: opened.settings.taskQueue };
    const worker = project({}, env).start(["worker", "--config", config]);
    const [url, { page, button }] = await Promise.all([
      appServer(opened.client).then((server) => listening(defer, server)),
      newTab({ timezoneId: "Europe/Oslo" }),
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
}
