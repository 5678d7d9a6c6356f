import type { Route } from "../route.ts";
import { agents, me } from "./about.ts";
import { agUi } from "./ag-ui.ts";
import { answer } from "./answer.ts";
import { cancel, events, remove, retry, send, transcript } from "./conversation.ts";
import { list } from "./list.ts";
import { answerAny, answerOwn, inbox } from "./requests.ts";

export const ROUTES: readonly Route[] = [
  me,
  agents,
  list,
  send,
  answer,
  transcript,
  events,
  cancel,
  retry,
  remove,
  answerOwn,
  inbox,
  answerAny,
  agUi,
];
