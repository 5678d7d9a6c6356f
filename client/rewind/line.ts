import { type ReadPage, remembering } from "../../core/rewind/past.ts";
import type { Line } from "../../core/wire/rewind.ts";
import type { Link } from "../connection/link.ts";
import { withTimeout } from "../connection/rpc.ts";
import { readPage } from "../read/journal.ts";

export function readLine(link: Link, messageId?: string): Promise<Line> {
  return withTimeout(link.session, (signal) => link.query("line", { messageId }, { signal }));
}

/** Each page has the client's timeout to itself. */
export function pagesOf(link: Link): ReadPage {
  return remembering(
    async (after) => (await withTimeout(link.session, (signal) => readPage(link, after, signal))).entries,
  );
}
