import { fileURLToPath } from "node:url";
import * as sdk from "@temporalio/worker";
import { serve } from "../serve.ts";
import * as activities from "./activities.ts";

await serve(sdk, { workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)), activities });
