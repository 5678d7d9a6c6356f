import { bedrock, ConfigError, defineConfig, type Schedule } from "outlast";
import { describe } from "vitest";
import { test } from "../support/harness.ts";
import { MORNING, removeSchedulesAfter } from "./support.ts";

const agents = { agent: { model: bedrock("us.amazon.nova-pro-v1:0") } };
const configOf = (schedules: Record<string, Partial<Schedule>>) =>
  defineConfig({
    agents,
    schedules: Object.fromEntries(Object.entries(schedules).map(([name, own]) => [name, { ...MORNING, ...own }])),
  });

test.for<[object, string]>([
  [{ cron: "61 7 * * *" }, 'cron: "61 7 * * *" is not a cron line: Invalid value for minute: 61'],
  [{ cron: "every morning" }, "is not a cron line"],
  [{ cron: "" }, "is not a cron line"],
  [{ cron: "0 7 30 2 *" }, "never comes round"],
  [{ cron: "0 7 L * *" }, "does not take"],
  [{ cron: "0 7 * * 1#2" }, "does not take"],
  [{ cron: "0 7 15W * *" }, "does not take"],
  [{ cron: "0 0 7 * * * 2090" }, "does not take"],
  [{ timeZone: "Asia/Tokio" }, "timeZone: expected an IANA time zone"],
  [{ timeZone: "asia/tokyo" }, "timeZone: expected an IANA time zone"],
  [{ timeZone: "JST" }, "timeZone: expected an IANA time zone"],
  [{ timeZone: "+09:00" }, "timeZone: expected an IANA time zone"],
  [{ agent: "other" }, 'agent: there is no agent "other". The config has: agent.'],
  [{ message: " " }, "message: expected the text"],
  [{ message: "x".repeat(40_000) }, "message: expected at most 32 KB"],
  [{ actor: { id: "u", token: "secret" } }, "actor.token: a schedule keeps no token"],
  [{ catchUp: "1s" }, 'catchUp: expected at least "10s"'],
  [{ catchUp: "soon" }, "catchUp: expected a duration"],
  [{ timezone: "UTC" }, 'unknown option "timezone"'],
])("a mistake in a schedule is a config error: %#", ([mistake, message], { expect }) => {
  expect(() => configOf({ morning: mistake })).toThrow(ConfigError);
  expect(() => configOf({ morning: mistake })).toThrow(/^config\.schedules\.morning/);
  expect(() => configOf({ morning: mistake })).toThrow(message);
});

describe.concurrent("schedules", () => {
  test("sync shows its plan, changes nothing twice, and keeps a pause", async ({ world, defer, expect }) => {
    const w = await world();
    const { schedules } = w.client;
    removeSchedulesAfter(w, defer);
    const own = {
      cron: "5,10-12 */6 1-7 FEB SAT-SUN",
      timeZone: "Asia/Kolkata",
      jitter: "90s",
      overlap: "queue",
    } as const;
    const plan = (action: string, changed: string[] = [], paused = false) => [
      { name: "morning", action, changed, paused },
    ];
    const handle = w.temporal.schedule.getHandle(`outlast/${w.settings.taskQueue}/morning`);

    expect(await schedules.sync(configOf({ morning: own }), { dryRun: true })).toEqual(plan("create"));
    expect(await schedules.get("morning")).toBeUndefined();
    await Promise.all([1, 2, 3].map(() => schedules.sync(configOf({ morning: own }))));
    expect(await schedules.sync(configOf({ morning: own }))).toEqual(plan("keep"));
    expect((await handle.describe()).info.lastUpdatedAt).toBeUndefined();
    expect((await handle.describe()).policies).toMatchObject({ overlap: "BUFFER_ONE", catchupWindow: 3_600_000 });

    await handle.pause("Incident 7.");
    const changed = configOf({ morning: { ...own, cron: "@yearly", message: "Be brief." } });
    expect(await schedules.sync(changed)).toEqual(plan("update", ["cron", "message"], true));
    expect(await schedules.get("morning")).toMatchObject({
      paused: true,
      note: "Incident 7.",
      message: "Be brief.",
      next: [],
    });

    await handle.update((held) => ({
      ...held,
      spec: { ...held.spec, timezone: "UTC", intervals: [{ every: "400d" }] },
    }));
    expect(await schedules.sync(changed)).toEqual(plan("update", ["cron", "timeZone"], true));
    expect(await schedules.sync(changed)).toEqual(plan("keep", [], true));
    await schedules.resume("morning");
    expect((await schedules.get("morning"))?.next).toEqual(Array(5).fill(expect.stringMatching(/-12-31T18:3[01]/)));
  });

  test("sync removes only what it made on its own task queue", async ({ world, defer, expect }) => {
    const [w, other] = await Promise.all([world(), world()]);
    const { schedules } = w.client;
    for (const each of [w, other]) removeSchedulesAfter(each, defer, ["morning", "users/ann", "foreign"]);
    const foreign = await w.temporal.schedule.create({
      scheduleId: `outlast/${w.settings.taskQueue}/foreign`,
      spec: {},
      action: { type: "startWorkflow", workflowType: "theirs", taskQueue: w.settings.taskQueue },
    });
    await Promise.all([w, other].map(({ client }) => client.schedules.sync(configOf({ morning: {} }))));
    expect(await schedules.set("users/ann", MORNING)).toMatchObject({ action: "create" });
    expect(await schedules.set("users/ann", MORNING)).toMatchObject({ action: "keep" });
    await expect.poll(async () => (await schedules.list()).map(({ name }) => name)).toEqual(["morning", "users/ann"]);
    expect(await schedules.list({ prefix: "users/" })).toMatchObject([{ origin: "client" }]);

    const conflict = { code: "conflict" };
    await expect(schedules.set("morning", MORNING)).rejects.toMatchObject(conflict);
    await expect(schedules.remove("morning")).rejects.toMatchObject(conflict);
    await expect(schedules.set("foreign", MORNING)).rejects.toMatchObject(conflict);
    await expect(schedules.sync(configOf({ fresh: {}, "users/ann": {} }))).rejects.toMatchObject(conflict);
    expect(await schedules.get("fresh")).toBeUndefined();

    expect(await schedules.sync(configOf({}))).toMatchObject([{ name: "morning", action: "remove" }]);
    expect(await schedules.sync(configOf({}))).toEqual([]);
    expect(await other.client.schedules.get("morning")).toBeDefined();
    expect(await foreign.describe()).toBeDefined();
    expect([await schedules.remove("users/ann"), await schedules.remove("users/ann")]).toEqual([true, false]);
    await expect(schedules.trigger("morning")).rejects.toMatchObject({ code: "not_found" });
  });

  test("come round when cron would, and follow the clock on the night that it changes", async ({
    world,
    defer,
    expect,
  }) => {
    const w = await world();
    const { schedules } = w.client;
    removeSchedulesAfter(w, defer);
    const times = async (cron: string, from: string, to: string, timeZone = "Europe/Berlin") => {
      await schedules.set("morning", { ...MORNING, cron, timeZone });
      const found = await schedules.backfill("morning", { from: `${from}T00:00Z`, to: `${to}T00:00Z`, dryRun: true });
      return found.map((time) => time.slice(5, 16));
    };
    expect(await times("0 7 1 7 FRI", "2025-06-30", "2025-07-12")).toEqual([
      "07-01T05:00",
      "07-04T05:00",
      "07-11T05:00",
    ]);
    expect(await times("0 7 1-7 7,8 +MON", "2025-01-01", "2025-12-31")).toEqual(["07-07T05:00", "08-04T05:00"]);
    expect(await times("30 2 29-31 3 *", "2025-03-29", "2025-04-01")).toEqual(["03-29T01:30", "03-31T00:30"]);
    expect(await times("30 2 26 10 *", "2025-10-25", "2025-10-27")).toEqual(["10-26T01:30"]);
    expect(await times("30 1 2 11 *", "2025-11-01", "2025-11-03", "America/New_York")).toEqual([
      "11-02T05:30",
      "11-02T06:30",
    ]);
    await expect(times("* * 1 1 *", "2024-12-31", "2025-01-03")).rejects.toThrow("over 100 runs");
    await expect(times("@yearly", "2025-01-01", "2999-01-01")).rejects.toThrow("in the future");
    await expect(times("@yearly", "2025-01-02", "2025-01-01")).rejects.toThrow("later than");
    await expect(schedules.backfill("morning", { from: "2025-01-01", to: new Date() })).rejects.toThrow(
      "with its offset",
    );
    expect((await schedules.get("morning"))?.runs).toBe(0);
  });

  test("refuse at run time what the config would refuse", async ({ world, expect }) => {
    const { schedules } = (await world()).client;
    await expect(schedules.set("a b", MORNING)).rejects.toThrow("with no spaces");
    await expect(schedules.set("a", { ...MORNING, cron: "0 25 * * *" })).rejects.toThrow(ConfigError);
    await expect(schedules.set("a", { ...MORNING, onResult() {} } as Schedule)).rejects.toThrow(
      "Put onResult on the agent",
    );
    expect(await schedules.get("a")).toBeUndefined();
  });
});
