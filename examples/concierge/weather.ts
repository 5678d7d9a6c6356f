import { defineTool, ToolError } from "outlast";
import { z } from "zod";

const FORECASTS = new Map([
  ["tokyo", { sky: "rain", celsius: 14 }],
  ["osaka", { sky: "cloud", celsius: 17 }],
  ["sapporo", { sky: "sun", celsius: 6 }],
]);

/** A made-up service that fails twice for every call, to show the backoff. */
export const get_weather = defineTool({
  description: "Today's weather in a Japanese city.",
  input: z.object({ city: z.string().describe("The city's name alone, such as Osaka.") }),
  effect: "read",
  timeout: "5s",
  retry: { attempts: 4, delay: "1s", factor: 2 },
  run({ city }, { attempt }) {
    if (attempt <= 2) throw new Error("The weather service answered 503.");
    const forecast = FORECASTS.get(city.trim().toLowerCase());
    if (!forecast)
      throw new ToolError(`No forecast for ${city}. There is one for: ${[...FORECASTS.keys()].join(", ")}.`);
    return { city, ...forecast };
  },
});
