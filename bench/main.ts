// npm run bench [-- job...] [--check]
import { type Figure, isMiss, lineOf } from "./figures.ts";
import { cancel } from "./jobs/cancel.ts";
import { followers } from "./jobs/followers.ts";
import { history } from "./jobs/history.ts";
import { kit } from "./jobs/kit.ts";
import { longConversation, longTurn } from "./jobs/long.ts";
import { resume } from "./jobs/resume.ts";
import { tokensOverRedis, tokensOverTemporal } from "./jobs/tokens.ts";

const JOBS: Record<string, () => Promise<Figure[]>> = {
  history,
  resume,
  cancel,
  tokens: tokensOverTemporal,
  "tokens-redis": tokensOverRedis,
  followers,
  kit,
  "long-turn": longTurn,
  "long-conversation": longConversation,
};

const names = process.argv.slice(2).filter((name) => name !== "--check");
const unknown = names.find((name) => !Object.hasOwn(JOBS, name));
if (unknown) {
  console.error(`There is no job "${unknown}". The jobs are: ${Object.keys(JOBS).join(", ")}.`);
  process.exit(2);
}
process.on("SIGINT", () => process.exit(130));

for (const [name, job] of Object.entries(JOBS)) {
  if (names.length > 0 && !names.includes(name)) continue;
  console.log(name);
  const figures = await job();
  for (const figure of figures) console.log(lineOf(figure));
  if (process.argv.includes("--check") && figures.some(isMiss)) process.exitCode = 1;
}
