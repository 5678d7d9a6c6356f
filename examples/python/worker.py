"""A plain Temporal worker that serves two tools, and a workflow that runs an agent. See docs/guides/temporal.md."""

import asyncio
import os
import sys
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, ChildWorkflowError
from temporalio.worker import Worker

Json = dict[str, Any]


@activity.defn(name="chargeCard")
async def charge_card(payment: Json, context: Json) -> Json:
    if payment["cents"] > 100_000:
        raise ApplicationError("The card was declined.", non_retryable=True)
    return {"charged": payment["cents"], "payer": context["actor"]["id"], "reference": context["idempotencyKey"]}


@workflow.defn(name="shipOrder")
class ShipOrder:
    @workflow.run
    async def run(self, order: Json, context: Json) -> Json:
        return {"shipped": order["id"], "to": context["actor"]["id"]}


@workflow.defn(name="handleTicket")
class HandleTicket:
    @workflow.run
    async def run(self, ticket: Json) -> str:
        agent = ticket["agent"]
        message = {"id": "run", "text": ticket["text"], "actor": {"id": ticket["user"]}, "whenBusy": "queue"}
        try:
            result = await workflow.execute_child_workflow(
                "outlastConversation",
                {"version": 1, "agent": agent, "single": True, "message": message},
                id=f"{agent}/{workflow.info().workflow_id}",
                task_queue=ticket.get("taskQueue", "outlast"),
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            )
        except ChildWorkflowError as error:
            if isinstance(error.cause, ApplicationError):
                return f"No answer: {error.cause.type}"
            raise
        return str(result["last"]["answer"]["text"])


async def serve(task_queue: str) -> None:
    address = os.environ.get("TEMPORAL_ADDRESS") or "localhost:7233"
    client = await Client.connect(address, namespace=os.environ.get("TEMPORAL_NAMESPACE") or "default")
    await Worker(client, task_queue=task_queue, workflows=[HandleTicket, ShipOrder], activities=[charge_card]).run()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1] if len(sys.argv) > 1 else "billing"))
