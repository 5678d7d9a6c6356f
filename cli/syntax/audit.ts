import { type Command, InvalidArgumentError } from "commander";
import { isDuration, toMs } from "../../core/base/time.ts";
import { duration, JSON_OUTPUT, json, name, ONLY_ISSUER, ONLY_TENANT, REASON } from "../arguments.ts";

const TIME = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

export function addAuditCommands(program: Command): void {
  const audit = program.command("audit").description("read, verify and prune the audit trail in OUTLAST_AUDIT");
  const commands = () => import("../commands/audit.ts");

  audit
    .command("list")
    .description("show records, oldest first")
    .option("--conversation <id>", "only this conversation's and its sub-agents', given as <agent>/<id>", name)
    .option("--agent <name>", "only this agent's", name)
    .option("--actor <id>", "only those made for this user, who has no tenant unless --tenant names one", name)
    .option(...ONLY_TENANT)
    .option(...ONLY_ISSUER)
    .option("--tool <name>", "only this tool's", name)
    .option("--kind <kind>", "only this kind: call, decision, intent, background, late, gap or prune", name)
    .option("--status <status>", "only calls with this status, or decisions with this verdict", name)
    .option("--approver <name>", "only what this person decided", name)
    .option("--arguments <json>", "only those whose hash is that of these arguments", json)
    .option("--since <time>", "only from this time on: a UTC date, a time with its offset, or an age like 7d", time)
    .option("--until <time>", "only before this time, written as for --since", time)
    .option("--limit <count>", "show only this many of the newest", amount)
    .option("--json", "print JSON, with every field")
    .action(async (options) => (await commands()).list(options));

  audit
    .command("verify")
    .description("check that no record was changed, removed or moved")
    .option("--against <file>", "also check that all of this checkpoint is still there", name)
    .option("--save <file>", "write a checkpoint, if the trail passes", name)
    .option(...JSON_OUTPUT)
    .action(async (options) => (await commands()).verify(options));

  audit
    .command("prune")
    .description("remove old records, and record that")
    .requiredOption("--older-than <duration>", "remove records older than this, like 365d", duration)
    .option("--by <name>", "who prunes (default: your login name)", name)
    .option(...REASON)
    .option("--dry-run", "count the records, and remove nothing")
    .option("--force", "also remove chains that fail verify")
    .option(...JSON_OUTPUT)
    .action(async (options) => (await commands()).prune(options));

  audit
    .command("migrate")
    .description("create or update the tables and roles in Postgres")
    .action(async () => (await commands()).migrate());
}

function time(text: string): Date {
  const date = new Date(isDuration(text) ? Math.max(0, Date.now() - toMs(text)) : text);
  const day = TIME.exec(text)?.[1];
  // `Date` would read 30 February as a day in March.
  const isReal = isDuration(text) || (day !== undefined && new Date(day).toJSON()?.startsWith(day));
  if (isReal && !Number.isNaN(date.getTime())) return date;
  throw new InvalidArgumentError("Expected 2026-03-08, 2026-03-08T09:30Z or an age like 7d.");
}

function amount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a whole number above zero.");
}
