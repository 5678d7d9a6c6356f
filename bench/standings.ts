import { isPeer } from "./contenders.ts";
import { type Figure, spreadOf } from "./figures.ts";
import { type Lap, PROCESSES } from "./race.ts";

export interface Measure {
  name: string;
  unit: string;
  of(lap: Lap): number;
  higherIsBetter?: boolean;
}

type Target = Pick<Figure, "atMost" | "atLeast">;

/** Each contender's median, and then Outlast's against those that it has a target for and that took part. */
export function standings(laps: Lap[], measure: Measure, targets: { peer?: Target; floor?: Target } = {}): Figure[] {
  const { name, unit, of, higherIsBetter } = measure;
  const figures = [...new Set(laps.filter((lap) => !Number.isNaN(of(lap))).map((lap) => lap.contender))].map(
    (contender) => {
      const values = laps.filter((lap) => lap.contender === contender).map(of);
      return { name, contender, unit, ...spreadOf(values) };
    },
  );
  const [ours, floor, dbos] = ["outlast", "floor", "dbos"].map((who) =>
    figures.find(({ contender }) => contender === who),
  );
  const peers = figures.filter(({ contender }) => isPeer(contender)).toSorted((a, b) => a.value - b.value);
  // Which is the better one is known only if both ran.
  const peer = peers.length === 2 ? peers.at(higherIsBetter ? -1 : 0) : undefined;

  const ratios: Figure[] = [];
  if (ours && peer && targets.peer) {
    const [label, value] = higherIsBetter
      ? [`outlast against the better peer, ${peer.contender}`, ours.value / peer.value]
      : [`the better peer, ${peer.contender}, against outlast`, peer.value / ours.value];
    ratios.push({ name: `${name}: ${label}`, value, unit: "x", ...targets.peer });
  }
  if (ours && floor && targets.floor) {
    ratios.push({
      name: `${name}: outlast against the floor`,
      value: ours.value / floor.value,
      unit: "x",
      ...targets.floor,
    });
  }
  if (ours && dbos && targets.floor)
    ratios.push({ name: `${name}: outlast against DBOS`, value: ours.value / dbos.value, unit: "x" });
  return [...figures, ...ratios];
}

/** Where the CPU went, and the proof that all sent the model as much. */
export function accounts(laps: Lap[], workerTargets: { peer?: Target } = {}): Figure[] {
  return [
    ...PROCESSES.flatMap((which) =>
      standings(
        laps,
        { name: `CPU a step, ${which}`, unit: "ms", of: ({ cpu }) => cpu[which] },
        which === "worker" ? workerTargets : {},
      ),
    ),
    ...standings(laps, { name: "The last request", unit: "KB", of: ({ lastRequest }) => lastRequest / 1000 }),
  ];
}
