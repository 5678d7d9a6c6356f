// An agent's `model` and `limits` may be functions, which choose for each turn.
import type { TurnContext } from "./agent.ts";
import type { Actor, MaybePromise } from "./tool.ts";

export interface ChoiceContext extends TurnContext {
  /** `claims` is empty if the message brought none. */
  actor: Actor & Required<Pick<Actor, "claims">>;
}

/** A value, or a function that returns it at each turn's start. */
export type Choice<Value> = Value | ((turn: ChoiceContext) => MaybePromise<Value>);

/** What a turn's models were chosen from. With it, any worker can choose them again. */
export interface ChosenFor {
  actor: Actor;
  variant?: string | undefined;
}
