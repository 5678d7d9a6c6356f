// Makes the environment of an example, and prints where its Python is: the MCP server's, or with "chat" the client's.
import { serverPython } from "../examples/assistant/python.ts";
import { chatPython } from "../examples/python/environment.ts";

console.log(await (process.argv.includes("chat") ? chatPython() : serverPython()));
