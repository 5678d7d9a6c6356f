import { isUtf8 } from "node:buffer";
import { basename, extname } from "node:path";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { z } from "zod";
import { ToolError } from "../../core/base/errors.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { clip, formatBytes, headWithin } from "../../core/base/text.ts";
import { attachment, MEDIA_FORMATS, type MediaType } from "../../core/define/attachment.ts";
import { type AnyTool, defineTool } from "../../core/define/tool.ts";
import { callOf } from "../call.ts";
import { listInside, readInside } from "./files.ts";

export interface Skill {
  name: string;
  description: string;
  folder: string;
  /** Its SKILL.md, as that is spelt in the folder. */
  file: string;
}

const PAGE_BYTES = 32 * 1024;
/** Set aside for the fields around a page. */
const FIELDS_BYTES = 1024;

/** The names are no enum, so a deploy that adds a skill leaves the schema alone, and any worker takes the call. */
const INPUT = z.object({
  name: z.string().describe("The skill's name."),
  path: z.string().optional().describe("A file or folder, relative to the skill's folder. Default: SKILL.md."),
  offset: z.int().min(0).default(0).describe("The `next` of the page before."),
});

/** The built-in tool with which a model reads a skill. It reads from disk each time, and runs nothing. */
export function readSkillTool(skills: readonly Skill[]): AnyTool {
  return defineTool({
    description:
      "Read a skill's instructions and the list of its files, or one of those files. If the result has `next`, pass it as `offset` for the rest.",
    input: INPUT,
    effect: "read",
    maxResultBytes: SIZES.stepResults,
    async run({ name, path, offset }, context) {
      const skill = skills.find((each) => each.name === name);
      if (!skill) {
        const names = clip(skills.map((each) => each.name).join(", "), 400);
        throw new ToolError(`There is no skill named ${JSON.stringify(clip(name, 60))}. The skills are: ${names}.`);
      }
      const isMain = !path || /^(\.\/)?skill\.md$/i.test(path);
      const file = isMain ? skill.file : path;
      const content = await readInside(skill.folder, file);
      if (Array.isArray(content)) return { files: content };
      const text = textOf(content);
      const mediaType = mediaTypeOf(file);
      if (mediaType) return attachment({ data: content, mediaType, name: basename(file) });
      if (text === undefined) throw new ToolError(`That file is not text (${formatBytes(content.length)}).`);

      const others = isMain && offset === 0 ? (await listInside(skill.folder)).filter((each) => each !== file) : [];
      // A page that the pipeline had to cut would leave a hole before `next`.
      const room = (callOf(context)?.task.room ?? Infinity) - FIELDS_BYTES;
      const files = jsonBytes(others) <= room / 2 ? others : [];
      const page = headWithin(
        text.slice(offset, offset + PAGE_BYTES + 1),
        Math.min(PAGE_BYTES, room - jsonBytes(files)),
      );
      const next = offset + page.length;
      return { text: page, ...(next < text.length && { next }), ...(files.length > 0 && { files }) };
    },
  });
}

/** Undefined for a binary file. A byte order mark overrules the encoding that is named here. */
export function textOf(bytes: Uint8Array): string | undefined {
  if (bytes.includes(0) && getBOMEncoding(bytes) === null) return undefined;
  return legacyHookDecode(bytes, isUtf8(bytes) ? "utf-8" : "windows-1252");
}

/** Set for an image or a document that a model can be given, and that is not plain text. */
function mediaTypeOf(file: string): MediaType | undefined {
  const format = extname(file).slice(1).toLowerCase().replace("jpg", "jpeg");
  const types = Object.keys(MEDIA_FORMATS) as MediaType[];
  return types.find((type) => MEDIA_FORMATS[type] === format && !type.startsWith("text/"));
}
