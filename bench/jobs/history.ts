import type { Figure } from "../figures.ts";
import { withRig } from "../rig.ts";

const STEPS = 50;

export function history(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const chat = rig.newChat();
    await chat.ask(`steps ${STEPS + 1}`);
    const bytes = (await rig.runSizes(chat.workflowId)).reduce((sum, size) => sum + size);
    return [
      { name: `History, ${STEPS} steps with 4 KB results and an answer`, value: bytes / 1000, unit: "KB", atMost: 400 },
    ];
  });
}
