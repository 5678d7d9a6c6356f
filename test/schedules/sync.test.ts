import { msToTs, tsToDate } from "@temporalio/common";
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
    expect(await other.client.schedules.get("morning")).toMatchObject({ name: "morning" });
    expect(await foreign.describe()).toBeDefined();
    expect([await schedules.remove("users/ann"), await schedules.remove("users/ann")]).toEqual([true, false]);
    await expect(schedules.trigger("morning")).rejects.toMatchObject({ code: "not_found" });
  });

  test("come round when cron would, and once on a night when the clocks change", async ({ world, defer, expect }) => {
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
    const nights: [cron: string, zone: string, from: string, to: string, times: string][] = [
      ["30 2 * * *", "Europe/Berlin", "03-29", "04-01", "03-29T01:30 03-30T01:30 03-31T00:30"],
      ["30 2 * * *", "Europe/Berlin", "10-25", "10-28", "10-25T00:30 10-26T00:30 10-27T01:30"],
      ["30 1 * * *", "Europe/Berlin", "10-25", "10-28", "10-25T23:30 10-27T00:30"],
      ["30 1 2 11 *", "America/New_York", "11-01", "11-04", "11-02T05:30"],
      ["0 1-3 9 3 *", "America/New_York", "03-08", "03-11", "03-09T06:00 03-09T07:00"],
      ["30 2 * * SUN", "Australia/Sydney", "10-01", "10-13", "10-04T16:30 10-11T15:30"],
      ["15 2 * * *", "Australia/Lord_Howe", "10-03", "10-06", "10-03T15:45 10-04T15:45 10-05T15:15"],
      ["45 1 * * *", "Australia/Lord_Howe", "04-04", "04-07", "04-04T14:45 04-05T14:45 04-06T15:15"],
      ["@daily", "America/Santiago", "09-06", "09-09", "09-06T04:00 09-07T04:00 09-08T03:00"],
      ["30 23 * * *", "America/Santiago", "04-05", "04-08", "04-05T02:30 04-06T02:30 04-07T03:30"],
      ["30 23 * * *", "America/Nuuk", "03-29", "04-01", "03-29T01:30 03-30T00:30 03-31T00:30"],
      ["0 7 * * SUN", "America/Santiago", "09-01", "09-15", "09-07T10:00 09-14T10:00"],
    ];
    for (const [cron, zone, from, to, expected] of nights) {
      expect((await times(cron, `2025-${from}`, `2025-${to}`, zone)).join(" "), `${cron} in ${zone}`).toBe(expected);
    }
    expect(new Set(await times("*/15 * * * *", "2025-10-26", "2025-10-27")).size).toBe(24 * 4 + 1);
    await expect(times("* * 1 1 *", "2024-12-31", "2025-01-03")).rejects.toThrow("over 100 runs");
    await expect(times("@yearly", "2025-01-01", "2999-01-01")).rejects.toThrow("in the future");
    await expect(times("@yearly", "2025-01-02", "2025-01-01")).rejects.toThrow("later than");
    await expect(schedules.backfill("morning", { from: "2025-01-01", to: new Date() })).rejects.toThrow(
      "with its offset",
    );
    expect((await schedules.get("morning"))?.runs).toBe(0);
  });

  test("that meet a change of the clocks hold for decades after one sync", async ({ world, defer, expect }) => {
    const w = await world();
    const { schedules } = w.client;
    removeSchedulesAfter(w, defer);
    const config = configOf({ morning: { cron: "30 2 8-14 3 +SUN", timeZone: "America/New_York" } });
    await schedules.sync(config);
    expect(await schedules.sync(config)).toMatchObject([{ action: "keep" }]);
    expect(await schedules.get("morning")).toMatchObject({
      timeZone: "America/New_York",
      next: Array(5).fill(expect.stringMatching(/-03-\d\dT07:30/)),
    });

    const { startTime } = await w.temporal.workflowService.listScheduleMatchingTimes({
      namespace: "default",
      scheduleId: `outlast/${w.settings.taskQueue}/morning`,
      startTime: msToTs(Date.UTC(2030, 0)),
      endTime: msToTs(Date.UTC(2100, 0)),
    });
    const clock = new Intl.DateTimeFormat("en-GB", { timeZone: "America/New_York", timeStyle: "short" });
    expect(startTime.map((time) => clock.format(tsToDate(time)))).toEqual(Array(70).fill("03:30"));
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
