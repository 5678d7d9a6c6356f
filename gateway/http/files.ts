// The routes that take files in, and give them back to their conversation's owner.
import { z } from "zod";
import type { Attachment } from "../../client/index.ts";
import { OutlastError } from "../../core/base/errors.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { imageTypeOf, safeNameOf } from "../file-names.ts";
import { Refusal } from "../refusal.ts";
import { ownConversation, type Route, route } from "../route.ts";
import { PATH, params, send } from "./conversation.ts";
import { cursor, limitsSchema } from "./schemas.ts";

/** What a message holds beside its text and files: its ids, its title and its actor. */
const ENVELOPE_BYTES = SIZES.actor + 2048;

const limits = route({
  name: "getLimits",
  method: "get",
  path: "/limits",
  summary: "How large a message may be",
  reply: limitsSchema,
  async handle(_, { options: { client, uploadBytes }, caller }) {
    // A token travels sealed, in base64.
    const inline = SIZES.message - ENVELOPE_BYTES - 2 * (caller.actor.token?.length ?? 0);
    return { textBytes: SIZES.text, uploadBytes: client.hasStorage ? uploadBytes : Math.min(uploadBytes, inline) };
  },
});

const upload: Route = {
  ...send,
  name: "uploadMessage",
  path: `${PATH}/uploads`,
  summary: "Send a message with attachments. It differs from sendMessage only in taking a larger body.",
  takesFiles: true,
};

const download = route({
  name: "getAttachment",
  method: "get",
  path: `${PATH}/attachments/{cursor}/{index}`,
  summary: "A file of a message or a call: the one at `index` in the `attachments` of the event with that cursor",
  params: params.extend({ cursor, index: z.coerce.number().int().min(0) }),
  reply: z.string(),
  givesFile: true,
  async handle({ params }, context) {
    const chat = await ownConversation(context, params);
    const file = await chat.attachment(params.cursor, params.index);
    if (file) return responseOf(file);
    const cause = `${chat.workflowId} has a file that is not in storage. Give the gateway the workers' OUTLAST_STORAGE.`;
    context.options.onError(new OutlastError(cause));
    throw new Refusal("not_found", "The file is no longer kept.");
  },
});

export const FILE_ROUTES = [limits, upload, download];

/** Only bytes that prove to be an image get a type. All else is a download that no browser renders. */
function responseOf(file: Required<Attachment>): Response {
  const isImage = imageTypeOf(file.data) === file.mediaType;
  return new Response(file.data as Uint8Array<ArrayBuffer>, {
    headers: {
      "content-type": isImage ? file.mediaType : "application/octet-stream",
      "content-disposition": `${isImage ? "inline" : "attachment"}; ${nameParametersOf(safeNameOf(file))}`,
      "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
      // Or another site could embed it with the user's cookie.
      "cross-origin-resource-policy": "same-origin",
    },
  });
}

/** As RFC 6266 has it: a name in ASCII, and then the true one. */
function nameParametersOf(name: string): string {
  const encoded = encodeURIComponent(name).replace(/['()]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  return `filename="${name.replace(/[^\w .()-]/g, "_")}"; filename*=UTF-8''${encoded}`;
}
