import type { Fallback } from "./fallbacks.ts";

/** How the attempt fails, or the fallback that fixes it. `denied` is about the key, and not about the request. */
type Meaning = "overflow" | "malformed" | "blocked" | "denied" | Fallback["name"];

/** `"model"` marks a wording that says the model never takes the feature, whatever the request holds. */
type Wording = [RegExp, Meaning, "model"?];

/**
 * What providers are known to say, whichever protocol carries it. It only saves requests: a refusal that is not here
 * is fixed by trying the fallbacks in turn.
 */
const WORDINGS: Wording[] = [
  [/input tokens exceeded|too many (input tokens|total text bytes)|(prompt|input) is too long/i, "overflow"],
  [/exceeds? (the )?(available |model's )?context|context.length.exceeded|exceed_context_size/i, "overflow"],
  [/maximum (context|prompt|model) length|exceeds the maximum number of tokens/i, "overflow"],
  [/invalid sequence as part of ToolUse|tool_use_failed/i, "malformed"],
  [/(failed to parse|error parsing) (input|tool call)/i, "malformed"],
  [/"content_filter"|"flagged_input"|requires moderation|input was flagged|content.policy.violation/i, "blocked"],
  [/api.?key|not have access to|unsupported.country/i, "denied"],

  [/n't support tool use in streaming mode/, "unstreamedTools"],
  [
    /support tool use(?! in streaming)|does not support tools|function calling is not enabled/i,
    "promptedTools",
    "model",
  ],
  [/tools param requires --jinja|--enable-auto-tool-choice|--tool-call-parser/, "promptedTools", "model"],
  // Only a `tool` message can break the alternation of our roles, so a template that demands it has no tools.
  [/unsupported param(eter)?: '?tools\b|roles must alternate/i, "promptedTools", "model"],
  [/n't support the toolConfig\.toolChoice|type "tool" and "any" are not supported/, "choiceInWords"],
  [/tool_choice.{0,60}(not supported|unsupported)|not support.{0,30}tool_choice/i, "choiceInWords"],
  [/Thinking may not be enabled when tool_choice forces/, "choiceInWords"],
  [/tools with reasoning_effort are not supported/i, "effortNone"],
  [/Property keys should match pattern/, "plainArgumentNames"],
  [/lookaround|look-?(ahead|behind)/i, "plainSchemas"],
  [/'tools'.{0,60}\b128\b/, "fewerTools"],

  [/n't support the outputConfig|output_config\.format: Extra inputs/, "outputInWords", "model"],
  [/response_format.{0,40}(not supported|unavailable)/i, "outputInWords", "model"],
  [/not support.{0,30}(response.format|json_schema)/i, "outputInWords", "model"],
  [/compiled grammar is too large|Invalid schema for response_format/i, "outputInWords"],

  [/bound to a different conversation|Invalid `?signature`? in `?thinking/, "noEarlierReasoning"],
  [/encrypted content .{0,200}could not be|Corrupted thought signature|signature is not valid/i, "noEarlierReasoning"],
  [/n't support the reasoningContent|cannot contain reasoning content/, "noReasoning", "model"],
  [/reasoning_content.{0,60}(must be passed back|is missing)|Missing `?reasoning_content/i, "reasoningEverywhere"],

  [/text content blocks must (be non-empty|contain non-whitespace)/i, "nullContent"],
  [/toolResult\.content\.\d+\.json is invalid/, "resultsAsText"],
  [/Conversation blocks and tool (use|result) blocks cannot/, "resultsApart", "model"],
  [/unexpected role 'user' after role 'tool'/i, "resultsApart", "model"],
  [/n't support the status field/, "noResultStatus"],
  [/n't support system messages|system role not supported|developer instruction is not enabled/i, "noSystemPrompt"],
  [/n't support (the image (content|field)|images)|image input is not supported|support image input/i, "noImages"],
  [/not a multimodal model|image_url is only supported|missing data required for image input/i, "noImages"],
  [/n't support (the document (content|field)|documents)/, "noDocuments"],
  [/'[^']*(?<!non-)image[^']*' functionality not supported/i, "noImages"],
  [/'[^']*(pdf|non-image|file (content )?parts)[^']*' functionality not supported/i, "noDocuments"],
  [/did not allow prompt caching|cachePoint|cache_control/, "noCachePoints"],
  [/use .?max_completion_tokens|unsupported parameter: .?max_tokens/i, "maxCompletionTokens"],
  [
    /(unknown|unrecogni[sz]ed|unexpected) (\w+ ){0,2}(field|parameter|argument)\W+(supplied\W+)?max_tokens/i,
    "maxCompletionTokens",
  ],
  [/stream_options|include_usage/, "noStreamUsage"],
];

/** Ask only after ruling out a throttle: those speak of too many tokens as well. */
export function wordingsIn(message: string): Wording[] {
  return WORDINGS.filter(([pattern]) => pattern.test(message));
}

export function says(message: string, meaning: Meaning): boolean {
  return wordingsIn(message).some(([, meant]) => meant === meaning);
}
