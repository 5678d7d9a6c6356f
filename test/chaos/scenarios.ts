/** A `lost` answer comes at the next attempt, if there is one. A `mute` call never answers. */
export type Fate = "fine" | "busy" | "declined" | "lost" | "mute";

/** What one message sets off. */
export interface Scenario {
  /** The calls of each step, as a tool of the config and what becomes of it. */
  steps: [tool: string, fate?: Fate][][];
  /** The first step also hands each of these to a sub-agent. */
  delegates?: Scenario[];
  /** All calls to one tool have the same arguments, the sub-agents' too. */
  repeats?: true;
  /** The model makes the steps' calls in one script. */
  asCode?: true;
  /** The first step also sets a wake-up, whose turn does this. */
  wakes?: Scenario;
  /** The user asks for the same calls again: the first two once the turn has ended, the others during its first call. */
  resends?: "next turn" | "regenerate" | "interrupt" | "edit";
  /** The user undoes the turn once it has ended. */
  undoes?: true;
  /** An operator resets the conversation: to before a call once the turn has ended, or into its first as that runs. */
  resets?: "before" | "into";
  /** The first attempt at each reply meets this. */
  fault?: "throttle" | "cut" | "reset";
  /** The user cancels the turn at some moment. */
  cancels?: true;
  /** The message comes with a file, which every request for it must hold. */
  attaches?: true;
}

/** What the small run plays. */
const BASIC = {
  plain: { steps: [[["look"], ["pay"]], [["put"], ["look_inline"]], [["pay"]]] },
  throttled: { steps: [[["pay_outside"], ["look_cached"]]], fault: "throttle" },
  "cut stream": { steps: [[["pay"], ["put"]]], fault: "cut" },
  "reset stream": { steps: [[["pay_reconciled"], ["look_inline"]]], fault: "reset" },
  cancelled: { steps: [[["pay"], ["put"]], [["pay_approved"], ["pay", "busy"]], [["pay_held"]]], cancels: true },
  approval: { steps: [[["look"], ["pay"], ["pay_approved"], ["pay_approved"]]] },
  background: { steps: [[["pay_in_background"], ["pay_in_background", "busy"]], [["look_inline"]]] },
  "sub-agent": { steps: [[["pay"]]], delegates: [{ steps: [[["pay_approved"], ["pay"]]] }] },
  "cancelled children": {
    steps: [[["pay_in_background"]]],
    delegates: [{ steps: [[["pay"]], [["pay_approved"]]] }],
    cancels: true,
  },
  "failing tools": {
    steps: [
      [
        ["pay", "busy"],
        ["pay", "declined"],
        ["put", "lost"],
        ["look_inline", "busy"],
      ],
    ],
  },
  "lost answers": {
    steps: [
      [
        ["pay", "lost"],
        ["pay_reconciled", "lost"],
        ["pay_held", "lost"],
      ],
      [["pay_held"]],
    ],
  },
  repeats: {
    steps: [
      [["pay"], ["pay"], ["put"], ["put"], ["pay_keyed"]],
      [["pay"], ["put"], ["pay_in_background"]],
      [["pay_in_background"]],
    ],
    repeats: true,
  },
  "repeats by sub-agents": {
    steps: [[["pay_keyed"], ["put"]], [["pay"]]],
    delegates: [{ steps: [[["pay"], ["put"]]] }, { steps: [[["pay"], ["put"]]] }],
    repeats: true,
  },
  // A new message may repeat an effect that has no key and is known to have ended, so these lose their answer.
  "resent after an unknown outcome": { steps: [[["pay", "lost"], ["pay_keyed"]]], resends: "next turn" },
  "interrupted and resent": { steps: [[["pay", "lost"], ["pay_keyed"]]], resends: "interrupt" },
  "reset to before a call": {
    steps: [[["pay"], ["put"]], [["pay", "lost"], ["put"], ["pay_in_background"]], [["pay_outside"]]],
    delegates: [{ steps: [[["pay"]]] }],
    resets: "before",
  },
  "reset into a call": {
    steps: [
      [["pay"], ["look"], ["pay_in_background"]],
      [["pay_keyed"], ["put"]],
    ],
    delegates: [{ steps: [[["pay"]], [["pay"]]] }],
    resets: "into",
  },
} satisfies Record<string, Scenario>;

/** These need storage, the MCP server or the tool's own worker, which the small run lacks. */
const WITH_SERVERS = {
  MCP: { steps: [[["look_mcp"], ["pay_mcp"], ["put_mcp"]], [["pay_mcp", "declined"]]] },
  "MCP and a tool's own worker": { steps: [[["pay_mcp"], ["pay_queued"]]] },
  command: { steps: [[["pay_command"], ["pay_queued", "busy"], ["look_cached"]]] },
  files: { steps: [[["look_large"], ["pay"]]], attaches: true },
} satisfies Record<string, Scenario>;

/** These need everything.mjs too. */
const WITH_EVERYTHING = {
  script: {
    steps: [[["pay"], ["look"], ["pay", "lost"]], [["pay_approved"], ["put"], ["pay_keyed"]], [["pay_foreign"]]],
    asCode: true,
  },
  "repeated after a failure": { steps: [[["put", "mute"]], [["pay"]], [["put", "mute"]]], repeats: true },
  "resent after a failure": {
    steps: [
      [
        ["put", "mute"],
        ["pay", "lost"],
      ],
    ],
    resends: "next turn",
  },
  "script that repeats": {
    steps: [
      [["pay"], ["pay"]],
      [["pay"], ["pay_mcp"]],
    ],
    asCode: true,
    repeats: true,
  },
  "cancelled script": { steps: [[["pay"], ["put"]], [["pay"]], [["pay_queued"]]], asCode: true, cancels: true },
  undone: { steps: [[["pay_undoable"], ["pay_undoable"], ["pay"]], [["pay_undoable", "lost"]]], undoes: true },
  "undone by a cancel": {
    steps: [[["pay_undoable"], ["pay_undoable"]], [["pay_undoable"]]],
    cancels: true,
    undoes: true,
  },
  regenerated: { steps: [[["pay"], ["put"], ["pay", "lost"]], [["pay_in_background"]]], resends: "regenerate" },
  edited: { steps: [[["pay"], ["pay"], ["put"]], [["pay_queued"]]], resends: "edit" },
  "wake-up": { steps: [[["pay"]]], wakes: { steps: [[["pay"], ["put"]]] } },
  foreign: { steps: [[["pay_foreign"], ["look_foreign"]], [["pay_foreign"]]] },
  question: { steps: [[["ask_user"], ["pay_foreign"]], [["pay"]]] },
  handoff: {
    steps: [
      [["pay"], ["hand_over"]],
      [["pay"], ["put"]],
    ],
    repeats: true,
  },
  "large context": { steps: [[["look_whole"]], [["look_whole"]], [["look_whole"]], [["look_whole"]], [["pay"]]] },
} satisfies Record<string, Scenario>;

export const SCENARIOS: Record<string, Scenario> = { ...BASIC, ...WITH_SERVERS, ...WITH_EVERYTHING };

export function scenariosFor({ isFull }: { isFull: boolean }): Scenario[] {
  return Object.values(isFull ? SCENARIOS : BASIC);
}

/**
 * The last release has no claims, so it would repeat an effect that is asked for twice. It also sends a file that
 * follows a cancelled call in a form that Claude refuses.
 */
export function isInLastRelease(scenario: Scenario): boolean {
  const { repeats, resends, resets, attaches } = scenario;
  return !(repeats ?? resends ?? resets ?? attaches) && !Object.values<Scenario>(WITH_EVERYTHING).includes(scenario);
}
