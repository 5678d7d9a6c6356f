"""Talks with an Outlast agent through Temporal's SDK alone. Each line of stdin is a message."""

import argparse
import asyncio
import os
import sys
import uuid
from typing import Any, TypeAlias

from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowHandle,
    WorkflowQueryFailedError,
    WorkflowUpdateFailedError,
)
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

Json = dict[str, Any]
Handle: TypeAlias = WorkflowHandle[Any, Any]

POLL_SECONDS = 0.2
SEND_SECONDS = 30
# Temporal stalls a run on an oversized update, so a client has to refuse one itself.
MAX_TEXT_BYTES = 60_000


async def send(client: Client, agent: str, workflow_id: str, message: Json) -> None:
    """Returns once the message is durable. Sending one with the same id again never gives a second turn."""
    start: WithStartWorkflowOperation[Any, Any] = WithStartWorkflowOperation(
        "outlastConversation",
        {"version": 1, "agent": agent},
        id=workflow_id,
        task_queue=os.environ.get("OUTLAST_TASK_QUEUE") or "outlast",
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
    )
    async with asyncio.timeout(SEND_SECONDS):
        await client.execute_update_with_start_workflow("send", message, start_workflow_operation=start)


async def query(handle: Handle, name: str, argument: Json) -> Json:
    while True:
        try:
            answer: Json = await handle.query(name, argument)
            return answer
        except (WorkflowQueryFailedError, RPCError) as error:
            if "ask again" not in str(error).lower():
                raise
        await asyncio.sleep(POLL_SECONDS)


async def finish_turn(handle: Handle, message_id: str, user: str) -> str:
    """Waits for the turn's end, and asks the user about each call that needs an approval."""
    while (turn := await query(handle, "turn", {"messageId": message_id}))["state"] != "ended":
        for request in (await query(handle, "status", {}))["requests"]:
            if request["kind"] == "approval":
                await decide(handle, request, user)
        await asyncio.sleep(POLL_SECONDS)
    if "answer" not in turn:
        return await read_from_journal(handle, turn)
    return describe(turn["answer"]["text"], turn.get("error"))


async def decide(handle: Handle, request: Json, user: str) -> None:
    print(f"Run {request['tool']} with {request['input']!r}? [y/N]", flush=True)
    verdict = "approved" if (await read_line()).strip() == "y" else "denied"
    decision = {"requestId": request["id"], "verdict": verdict, "by": user, "nonce": str(uuid.uuid4())}
    try:
        await handle.execute_update("decide", decision)
    except WorkflowUpdateFailedError as error:
        # It expired, or somebody else answered first. The turn goes on either way.
        print(describe(f"[{error.cause}]", None), flush=True)


async def read_from_journal(handle: Handle, turn: Json) -> str:
    """A turn that is very large, or that began before a rollover, comes without its answer."""
    after, text = turn["from"] - 1, ""
    while after < turn["to"]:
        page = await query(handle, "journal", {"after": after})
        after = page["entries"][-1]["seq"] if page["entries"] else page["earlier"]["until"] - 1
        for entry in page["entries"]:
            if entry["type"] == "reply":
                text = "".join(part["text"] for part in entry["parts"] if part["type"] == "text")
            if entry["seq"] == turn["to"]:
                return describe(text, entry.get("error"))
    return "[The turn's end is in an earlier run.]"


def describe(text: str, error: Json | None) -> str:
    shown = f"[{error['reason']}] {error['message']}" if error else text
    # A model's text must not steer the terminal.
    return "".join(each if each.isprintable() or each in "\n\t" else " " for each in shown)


async def read_line() -> str:
    return await asyncio.to_thread(sys.stdin.readline)


async def chat(agent: str, conversation: str, user: str) -> None:
    address = os.environ.get("TEMPORAL_ADDRESS") or "localhost:7233"
    try:
        client = await Client.connect(address, namespace=os.environ.get("TEMPORAL_NAMESPACE") or "default")
    except RuntimeError:
        sys.exit(f'Temporal does not answer at {address}. Start "outlast dev", or set TEMPORAL_ADDRESS.')
    handle: Handle = client.get_workflow_handle(f"{agent}/{conversation}")
    while line := await read_line():
        if len(line.encode()) > MAX_TEXT_BYTES:
            print(f"[A line holds at most {MAX_TEXT_BYTES} bytes.]", flush=True)
        elif line.strip():
            message_id = str(uuid.uuid4())
            message = {"id": message_id, "text": line.strip(), "actor": {"id": user}, "whenBusy": "queue"}
            await send(client, agent, handle.id, message)
            print(await finish_turn(handle, message_id, user), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent")
    parser.add_argument("conversation")
    parser.add_argument("--actor", default="anonymous")
    options = parser.parse_args()
    try:
        asyncio.run(chat(options.agent, options.conversation, options.actor))
    except WorkflowUpdateFailedError as error:
        sys.exit(f"Refused: {error.cause}")
    except WorkflowAlreadyStartedError:
        sys.exit("That conversation has ended. Use a new id.")
    except KeyError as error:
        if "binary/encrypted" not in str(error):
            raise
        sys.exit("The workers encrypt. This example has no codec: it sent clear text. See docs/reference/wire.md.")
    except TimeoutError:
        sys.exit(f"No worker took the message in {SEND_SECONDS} s. Start one, or set OUTLAST_TASK_QUEUE.")


if __name__ == "__main__":
    main()
