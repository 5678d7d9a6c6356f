import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, Fragment, h } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { isShortCell, tokensOf } from "../state/markdown.ts";
import { CopyButton } from "./copy-button.tsx";

const ENTITIES: Record<string, string> = Object.fromEntries(
  "amp& lt< gt> quot\" apos' nbsp\u00a0 copy© reg® trade™ deg° times× euro€ pound£ yen¥ ndash– mdash— hellip… rarr→ larr←"
    .split(" ")
    .map((pair) => [`&${pair.slice(0, -1)};`, pair.slice(-1)]),
);

/** Each piece of a stream has the whole text parsed again, so the next waits this many times as long as that took. */
const REST_FACTOR = 8;

/** Elements are made from the parser's tokens, and no string is ever parsed as HTML, so there is nothing to sanitise. */
export function Markdown({ text, isStreaming }: { text: string; isStreaming: boolean }): ComponentChildren {
  const [, wake] = useState(0);
  const drawn = useRef({ text: "", nodes: null as ComponentChildren, restsUntil: 0 }).current;
  const start = performance.now();
  if (text !== drawn.text && (!isStreaming || start >= drawn.restsUntil)) {
    const tokens = tokensOf(text);
    const nodes = tokens ? <div class="markdown">{nodesOf(tokens)}</div> : <p class="markdown plain">{text}</p>;
    const restsUntil = start + (performance.now() - start) * REST_FACTOR;
    Object.assign(drawn, { text, nodes, restsUntil });
  }
  useEffect(() => {
    if (text === drawn.text) return;
    const timer = setTimeout(() => wake((count) => count + 1), drawn.restsUntil - performance.now());
    return () => clearTimeout(timer);
  });
  return drawn.nodes;
}

/** Far deeper than prose goes. Thousands of levels would overflow the renderer's stack. */
const MAX_DEPTH = 24;

function nodesOf(tokens: readonly Token[], depth = 0): ComponentChildren[] {
  return tokens.map((token) => (depth > MAX_DEPTH ? token.raw : nodeOf(token as MarkedToken, depth)));
}

function nodeOf(token: MarkedToken, depth: number): ComponentChildren {
  const inner = (): ComponentChildren => ("tokens" in token && token.tokens ? nodesOf(token.tokens, depth + 1) : null);
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? inner() : decoded(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p dir="auto">{inner()}</p>;
    case "heading":
      return h(`h${Math.min(Math.max(token.depth, 2), 4)}`, { dir: "auto" }, inner());
    case "blockquote":
    case "strong":
    case "em":
    case "del":
    case "br":
    case "hr":
      return h(token.type, {}, inner());
    case "list":
      return h(
        token.ordered ? "ol" : "ul",
        { start: token.start || undefined, dir: "auto" },
        nodesOf(token.items, depth + 1),
      );
    case "list_item":
      return <li class={token.task ? "task" : undefined}>{inner()}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code code={token} />;
    case "table":
      return tableOf(token, depth);
    case "link":
      return linkTo(token.autolink ? token.href : decoded(token.href), inner());
    case "image":
      return linkTo(decoded(token.href), `Image: ${token.text || "untitled"}`);
    case "html":
      if (/^<br\s*\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return <span class="plain">{(token as Token).raw}</span>;
  }
}

/** Only to the web or to mail, and never relative to the gateway. The title says where it really leads. */
function linkTo(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <Fragment>{label}</Fragment>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {label}
    </a>
  );
}

function Code({ code }: { code: Tokens.Code }): ComponentChildren {
  return (
    <div class="code">
      <div class="code-bar">
        <span>{code.lang?.split(/\s/)[0]}</span>
        <CopyButton text={code.text} label="Copy the code" />
      </div>
      <pre tabindex={0}>
        <code>{code.text}</code>
      </pre>
    </div>
  );
}

function tableOf({ header, rows }: Tokens.Table, depth: number): ComponentChildren {
  const cellOf = ({ header, align, text, tokens }: Tokens.TableCell): ComponentChildren =>
    h(
      header ? "th" : "td",
      { class: `${isShortCell(text) ? "short" : "long"} ${align ?? ""}` },
      nodesOf(tokens, depth + 1),
    );
  const rowOf = (cells: Tokens.TableCell[]): ComponentChildren => <tr>{cells.map(cellOf)}</tr>;
  return (
    <div class="table" dir="auto" tabindex={0}>
      <table>
        <thead>{rowOf(header)}</thead>
        <tbody>{rows.map(rowOf)}</tbody>
      </table>
    </div>
  );
}

function decoded(text: string): string {
  return text.replace(/&[a-z]+;/g, (entity) => ENTITIES[entity] ?? entity);
}
