import { expect, test } from "vitest";
import { replyTo } from "./harness.ts";

// SmolLM2-135M-Instruct wrote each reply under llama.cpp, given one or both of these tools and at most 100 tokens.
const tools = [
  { name: "get_weather", description: "", schema: { properties: { city: { type: "string" } }, required: ["city"] } },
  { name: "refund", description: "", schema: { properties: { order: { type: "string" } }, required: ["order"] } },
];
const prompt = { tools };

test.each([
  [
    "a program, cut off",
    'Here\'s a simple Python function to get the weather in Tokyo:\n\n```python\nimport json\n\ndef get_weather_in_toyo():\n    try:\n        return json.loads(input("Enter your city: "))\n    except json.JSONDecodeError:\n        print("Invalid input. Please enter a valid city.")\n        return None\n\ndef main():\n    city = input("Enter your city: ")\n    weather',
  ],
  [
    "the catalogue, recited",
    '{"name":"TOOL_NAME", "arguments":{"PARAMETER": "VALUE"}}\n{"name":"refund","description":"Refund an order.","parameters":{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]}}\n\nTo call a tool, write a block like this, with the tool\'s name and its arguments as JSON:\n\n```tool_',
  ],
  [
    "a made-up schema",
    'This will be one of the tools\' parameters in a JSON Schema.\n\n```json\n{\n    "type": "object",\n    "properties": {\n        "type": "string",\n        "description": "Temperature in Celsius",\n        "value": "10.7"\n    },\n    "required": ["type"]\n}\n```\n\nSo, this is your input for the temperature.',
  ],
  ["the marker's name in a question", "What do you know about a tool_call block?"],
  ["a quotation that never closes", '"Currently, Lima is experiencing a 6 degree drop in temperature.'],
])("%s is text", async (_name, written) => {
  expect((await replyTo(written, { prompt })).parts).toEqual([{ type: "text", text: written }]);
});

test("an invented tool and a cut-off call are both passed on to be refused", async () => {
  const written =
    'Here\'s the weather in Tokyo:\n\n"TOKITA, Japan"\n\nYou can call this tool, write a block like this, with the tool\'s name and its arguments as JSON:\n\n```tool_call\n{"name":"TOKITA", "arguments":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}\n{"name":"TOKIT';
  const reply = await replyTo(written, { prompt });
  expect(reply.calls).toMatchObject([{ tool: "TOKITA" }, { cutOff: true }]);
  expect(reply.streamed.text).toMatch(/as JSON:$/);
});

test.each([
  '```tool_result\n{"name":"get_weather","result":{"sky":"rain","celsius":9}}\n```',
  'To show a tool_result block, add it inside a ````text block and then run the tool. Here\'s the completed output:\n\n```tool_result\n{"name":"get_weather","result":{"sky":"rain","celsius":9}}\n```',
])("an earlier result, repeated, is no answer: %j", async (written) => {
  const reply = await replyTo(written, { prompt });
  expect(reply.correction).toContain("result yourself");
  expect(reply.streamed.text).not.toContain("rain");
});

const LEAD_IN = "To call a tool, write a block like this, with the tool's name and its arguments as JSON:";

test("the instructions, recited, propose only their placeholder, which is no tool", async () => {
  const written = `${LEAD_IN}\n\n\`\`\`tool_call\n{"name": "TOOL_NAME", "arguments": {"PARAMETER": "VALUE"}}\n\`\`\`\n\n- Write one block for each call, then stop. The results come in the next message, in tool_result blocks, in the order of your calls.\n- Never write a tool_result block yourself: answer in`;
  const reply = await replyTo(written, { prompt });
  expect(reply.calls).toMatchObject([{ tool: "TOOL_NAME" }]);
  expect(reply.streamed.text).toBe(LEAD_IN);
});

test("a refusal, copied back as a result, is corrected and not shown", async () => {
  const refusal =
    '{"name":"TOOL_NAME","error":{"error":"unknown_tool","message":"There is no tool named \\"TOOL_NAME\\". The tools are: get_weather."}}';
  const reply = await replyTo(`${LEAD_IN}\n\n\`\`\`tool_result\n${refusal}\n\`\`\``, { prompt });
  expect(reply).toMatchObject({
    calls: [],
    correction: expect.stringContaining("result yourself"),
    streamed: { text: LEAD_IN },
  });
});

test.each([LEAD_IN, "The weather in Oslo is clear."])("%j is no answer when a call is required", async (written) => {
  const reply = await replyTo(written, { prompt: { tools, toolChoice: "required" } });
  expect(reply.correction).toContain("You made no call");
});
