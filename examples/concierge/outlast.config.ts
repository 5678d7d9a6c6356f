import { defineAgent, defineConfig, parseModel } from "outlast";
import { calculate } from "./calculator.ts";
import { cancel_reservation, list_reservations } from "./reservations.ts";
import { search_guide } from "./search.ts";
import { get_weather } from "./weather.ts";

const concierge = defineAgent({
  model: parseModel(process.env.CONCIERGE_MODEL || "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", process.env),
  instructions:
    "You are a hotel's concierge. Check facts with your tools, and do what the guest asks without asking again. " +
    "After a cancellation, look up the refund policy and work out the refund. Answer briefly.",
  tools: { get_weather, list_reservations, cancel_reservation, search_guide, calculate },
  timeZone: "Asia/Tokyo",
});

export default defineConfig({ agents: { concierge } });
