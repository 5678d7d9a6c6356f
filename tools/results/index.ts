export { cutJson } from "./cut.ts";
export { toJson } from "./to-json.ts";
