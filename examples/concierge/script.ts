import type { MockReply, MockRequest } from "outlast/testing";

interface Results {
  get_weather: { sky: string };
  list_reservations: { id: string; what: string; outdoor: boolean; yen: number }[];
  cancel_reservation: { cancelled: string };
  search_guide: { text: string }[];
  calculate: { value: number };
}

/** Plays the model. Each reply follows from the tool results in the request, so none is there unless the tool ran. */
export function scriptedReply(request: MockRequest): MockReply {
  const failed = request.results.find(({ isError }) => isError);
  if (failed) return `A tool failed, so I stopped: ${JSON.stringify(failed.content)}`;

  const { get_weather, list_reservations, cancel_reservation, search_guide, calculate } = resultsOf(request);
  if (!get_weather || !list_reservations) {
    const calls = [{ tool: "get_weather", input: { city: "Tokyo" } }, { tool: "list_reservations" }];
    return { text: "I will check the weather and your reservations.", calls };
  }
  const outdoor = list_reservations.find((each) => each.outdoor);
  if (get_weather.sky !== "rain" || !outdoor) return "There is nothing to cancel.";
  if (!cancel_reservation) {
    return {
      text: "It is raining, so I will cancel it.",
      calls: [{ tool: "cancel_reservation", input: { id: outdoor.id } }],
    };
  }
  if (!search_guide) return { calls: [{ tool: "search_guide", input: { query: "refund rain" } }] };
  const percent = /(\d+)%/.exec(search_guide[0]?.text ?? "")?.[1];
  if (!calculate) return { calls: [{ tool: "calculate", input: { expression: `${outdoor.yen} * ${percent} / 100` } }] };
  return `It is raining in Tokyo, so I cancelled "${outdoor.what}". Your refund is ${calculate.value} yen.`;
}

function resultsOf({ messages }: MockRequest): Partial<Results> {
  const tools = new Map(messages.flatMap(({ calls }) => calls.map(({ id, tool }) => [id, tool])));
  return Object.fromEntries(
    messages.flatMap(({ results }) => results.map(({ id, content }) => [tools.get(id), content])),
  );
}
