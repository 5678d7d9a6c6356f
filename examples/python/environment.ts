import { fileURLToPath } from "node:url";
import { pythonFor } from "../assistant/python.ts";

export const CHAT_FOLDER = fileURLToPath(new URL(".", import.meta.url));

/** A Python that has Temporal's SDK, and nothing of Outlast's. */
export function chatPython(): Promise<string> {
  return pythonFor({ name: "chat", folder: CHAT_FOLDER, what: "Temporal's Python SDK" });
}
