/** Fence labels that announce a call. */
export const CALL_LABELS = ["tool_call", "tool_calls", "tool_code", "tool_use", "tool-call", "function_call"];

/** Fence labels under which a call to an offered tool counts, though they announce nothing. */
export const PLAIN_LABELS = ["", "json", "jsonc", "json5", "tool"];

export const RESULT_LABELS = ["tool_result", "tool_results", "tool_output", "tool_outputs", "tool_response"];

/** Tags that announce a call, each with its closer if it has one. */
export const CALL_TAGS = new Map<string, string | undefined>([
  ["<tool_call>", "</tool_call>"],
  ["<tool_calls>", "</tool_calls>"],
  ["<tool_code>", "</tool_code>"],
  ["<function_call>", "</function_call>"],
  ["<|python_start|>", "<|python_end|>"],
  ["<|python_tag|>", undefined],
  ["<|tool_call|>", undefined],
  ["[TOOL_CALLS]", undefined],
  ["<function=", undefined],
]);

export const THINK_TAGS = new Map([
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<reasoning>", "</reasoning>"],
  ["[THINK]", "[/THINK]"],
]);

export const RESULT_TAGS = [
  ...[...RESULT_LABELS, "function_result", "function_results", "function_response"].flatMap((name) => [
    `<${name}>`,
    `<${name} `,
  ]),
  "[TOOL_RESULTS]",
];

/** Openings of a line that mean an invented result only after a call. */
export const RESULT_LEADS = ["Observation", "Result", "Output", "Tool result", "Tool output", "Tool response"].flatMap(
  (lead) => [lead, lead.toLowerCase(), lead.replace(/ ./, (initial) => initial.toUpperCase())].map((at) => `${at}:`),
);

export const END_TOKENS = [
  "<|im_end|>",
  "<|eot_id|>",
  "<|eom_id|>",
  "<|end|>",
  "<|endoftext|>",
  "<end_of_turn>",
  "</s>",
];
