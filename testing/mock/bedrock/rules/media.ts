import { type ImageMeta, imageMeta } from "image-meta";
import { refuse } from "../../wire-error.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Block, Converse } from "../shape.ts";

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
