import { type ImageMeta, imageMeta } from "image-meta";
import { refuse } from "../../wire.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Block, Converse, Message } from "../shape.ts";

const NO_PREFILL =
  "This model does not support assistant message prefill. The conversation must end with a user message.";

/** Roles need not alternate: the service merges neighbours of one role. */
export function checkMessages({ messages, system = [] }: Converse, family: Family): void {
  if (messages.length === 0 || (family.startsWithUser && messages[0]?.role !== "user")) {
    refuse(
      "A conversation must start with a user message. Try again with a conversation that starts with a user message.",
    );
  }
  if (system.length > 0 && !family.system) {
    refuse(
      "This model doesn't support system messages. Try again without a system message or use a model that supports system messages.",
    );
  }
  messages.forEach(checkContent);

  const onlyReasons = ({ content }: Message): boolean => content.every((block) => block.reasoningContent);
  if (family.claude >= 5 && messages.some(onlyReasons)) refuseAsModel(NO_PREFILL);
  const last = messages.at(-1);
  if (last?.role !== "assistant") return;
  if (!family.prefill) refuseAsModel(NO_PREFILL);
  if (family.claude && /\s/.test(last.content.at(-1)?.text?.at(-1) ?? "")) {
    refuseAsModel("messages: final assistant content cannot end with trailing whitespace");
  }
}

function checkContent({ content }: Message, n: number): void {
  if (content.length === 0) {
    refuse(
      `The content field in the Message object at messages.${n} is empty. Add a ContentBlock object to the content field and try again.`,
    );
  }
  const blank = content.findIndex(
    (block) => block.text === "" || block.toolResult?.content.some((part) => part.text === ""),
  );
  if (blank >= 0) {
    refuse(
      `The text field in the ContentBlock object at messages.${n}.content.${blank} is blank. Add text to the text field, and try again.`,
    );
  }
  const texts = content.flatMap((block) => block.text ?? block.guardContent?.text?.text ?? []);
  if (texts.length > 0 && !texts.some((text) => /\S/.test(text))) {
    refuse("messages: text content blocks must contain non-whitespace text");
  }
}

const MB = 1024 * 1024;

/** The counts are for the whole request. */
export function checkMedia({ messages }: Converse, family: Family): void {
  let images = 0;
  const documents = new Set<string>();
  for (const [n, { role, content }] of messages.entries()) {
    if (content.some((block) => block.document) && !content.some((block) => block.text ?? block.guardContent)) {
      refuse("A text block must be included when using documents. Add a text block and try again.");
    }
    for (const [m, block] of content.entries()) {
      for (const { image, document } of block.toolResult?.content ?? [block]) {
        const file = image ?? document;
        if (!file) continue;
        const path = `messages.${n}.content.${m}`;
        if (role !== "user") refuse(`Only user messages can contain images and documents. Remove ${path}.`);
        if (file.source.s3Location) checkS3(path, family, Boolean(document && block.toolResult));
        if (image) checkImage(image, path, family);
        if (document) checkDocument(document, path, documents);
        if (image && ++images > 20) refuse("You can't include more than 20 images in a request.");
        if (documents.size > 5) refuse("You can't include more than 5 documents in a request.");
      }
    }
  }
}

function checkS3(path: string, family: Family, isResultDocument: boolean): void {
  if (family.claude) refuseField("s3Uri");
  if (isResultDocument && family.id.startsWith("amazon.nova")) {
    refuseAsModel(
      `Malformed input request: #/${path.replaceAll(".", "/")}: extraneous key [toolResult] is not permitted, please reformat your input and try again.`,
    );
  }
}

function checkImage({ format, source }: NonNullable<Block["image"]>, path: string, family: Family): void {
  if (!family.images) {
    refuse(
      "This model doesn't support the image content block that you provided. Update the content block and try again.",
    );
  }
  if (source.bytes === undefined) return;
  const bytes = Buffer.from(source.bytes, "base64");
  if (bytes.length > 3.75 * MB) refuse(`The image at ${path} exceeds the maximum size of 3.75 MB.`);
  const image = readImage(bytes);
  if (image?.type?.replace("jpg", "jpeg") !== format)
    refuseAsModel(`Could not process image: the bytes at ${path} are not ${format}.`);
  if (Math.max(image.width ?? 0, image.height ?? 0) > 8000) {
    refuseAsModel(`${path}.image: At least one of the image dimensions exceed max allowed size: 8000 pixels`);
  }
}

function readImage(bytes: Buffer): ImageMeta | undefined {
  try {
    return imageMeta(bytes);
  } catch {
    return undefined;
  }
}

function checkDocument({ name, source }: NonNullable<Block["document"]>, path: string, names: Set<string>): void {
  if (/[^a-zA-Z0-9 ()[\]-]| {2}/.test(name)) {
    refuse(
      "The document file name can only contain alphanumeric characters, whitespace characters, hyphens, parentheses, and square brackets. The name can't contain more than one consecutive whitespace character.",
    );
  }
  if (names.has(name))
    refuse("Messages can't contain duplicate document names. Rename the document and retry your request.");
  names.add(name);
  if (Buffer.byteLength(source.bytes ?? "", "base64") + Buffer.byteLength(source.text ?? "") > 4.5 * MB) {
    refuse(`The document at ${path} exceeds the maximum size of 4.5 MB.`);
  }
}
