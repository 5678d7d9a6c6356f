import jsonc, { type JSONPath, type Node } from "jsonc-parser";

/** Gives the values in a JSON text as they were written. Parsing one and printing it again would round a long number. */
export function jsonSource(json: string): (...path: JSONPath) => string | undefined {
  let tree: Node | undefined;
  return (...path) => {
    tree ??= jsonc.parseTree(json);
    const node = tree && jsonc.findNodeAtLocation(tree, path);
    return node && json.slice(node.offset, node.offset + node.length);
  };
}
