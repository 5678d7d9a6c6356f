import type { Route } from "../route.ts";
import { agents, me } from "./about.ts";
import { cancel, events, send, transcript } from "./conversation.ts";
import { list } from "./list.ts";
import { answerAny, answerOwn, inbox } from "./requests.ts";

export const ROUTES: readonly Route[] = [
  me,
  agents,
  list,
  send,
  transcript,
  events,
  cancel,
  answerOwn,
  inbox,
  answerAny,
];
