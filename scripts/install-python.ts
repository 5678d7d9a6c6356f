// Makes the environment of the example's MCP server, and prints where its Python is.
import { serverPython } from "../examples/assistant/python.ts";

console.log(await serverPython());
