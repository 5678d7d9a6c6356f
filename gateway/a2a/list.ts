import { type ListTasksRequest, type ListTasksResponse, TaskState } from "@a2a-js/sdk";
import pMap from "p-map";
import { z } from "zod";
import { ConversationError } from "../../client/index.ts";
import { checked, ownConversation } from "../route.ts";
import { conversationId } from "../schemas.ts";
import { Task } from "../tasks/task.ts";
import { type AgentContext, inTime } from "../tasks/tasks.ts";
import { stateOf, taskOf } from "./shapes.ts";

/** Each conversation is read from a worker, so a list looks only this far back. */
const READ = { conversations: 20, turns: 100, atOnce: 4 };

const paramsSchema = z.object({
  contextId: conversationId.or(z.literal("")),
  status: z.int().min(0, "expected a task's state"),
  pageSize: z.int().min(1).max(100).default(50),
  pageToken: z.string().regex(/^\d*$/, "expected the nextPageToken of the page before"),
  historyLength: z.int().min(0).optional(),
  statusTimestampAfter: z.iso.datetime({ offset: true }).optional(),
  includeArtifacts: z.boolean().optional(),
});

/** The caller's recent tasks with this agent, the one that changed last first. */
export async function listTasks(context: AgentContext, given: ListTasksRequest): Promise<ListTasksResponse> {
  const { contextId, status, pageSize, pageToken, ...params } = checked(paramsSchema, given, "params");
  const since = params.statusTimestampAfter ? Date.parse(params.statusTimestampAfter) : 0;
  const conversations = contextId ? [contextId] : await recentConversations(context);
  const all = (await pMap(conversations, (id) => tasksIn(context, id), { concurrency: READ.atOnce }))
    .flat()
    .filter(({ state }) => status === TaskState.TASK_STATE_UNSPECIFIED || stateOf(state) === status)
    .filter(({ state }) => Date.parse(state.changedAt) >= since)
    .sort((a, b) => b.state.changedAt.localeCompare(a.state.changedAt));
  const end = Number(pageToken) + pageSize;
  const page = all.slice(Number(pageToken), end);
  const answered = params.includeArtifacts ? page.filter(({ state }) => state.end) : [];
  await inTime(context, (signal) => pMap(answered, (task) => task.readAnswer(signal), { concurrency: READ.atOnce }));
  const tasks = page.map((task) => taskOf(context, task, params.historyLength));
  return { tasks, pageSize, totalSize: all.length, nextPageToken: end < all.length ? String(end) : "" };
}

async function recentConversations({ lists, caller, agent }: AgentContext): Promise<string[]> {
  return (await lists.conversations(caller, agent))
    .filter(({ id, unreadable }) => id.startsWith(caller.prefix) && !unreadable)
    .sort((a, b) => b.activeAt.localeCompare(a.activeAt))
    .slice(0, READ.conversations)
    .map(({ id }) => id.slice(caller.prefix.length));
}

async function tasksIn(context: AgentContext, conversation: string): Promise<Task[]> {
  const chat = await ownConversation(context, { agent: context.agent, id: conversation });
  const tasks = new Map<string, Task>();
  const add = (id: string): unknown => tasks.set(id, new Task(context, { chat, conversation, turn: chat.turn(id) }));
  try {
    // Read first, so that a message which starts meanwhile is in the transcript.
    for (const { messageId } of await chat.queued()) add(messageId);
    for (const event of await chat.transcript({ last: READ.turns })) {
      if (event.type === "turn_started") add(event.messageId);
      await tasks.get(event.turn)?.take(event);
    }
  } catch (error) {
    if (!(error instanceof ConversationError && error.code === "not_found")) throw error;
  }
  return [...tasks.values()];
}
