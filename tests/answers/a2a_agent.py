"""An agent on the A2A SDK's own server, which answers as a test scripts it."""

from contextlib import contextmanager

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette

from shunter.web.server import listen, serving


class Scripted(AgentExecutor):
    """`script` is awaited with the user's text and the task's updater. `contexts` has each turn's context."""

    def __init__(self, script):
        self.script = script
        self.contexts = []

    async def execute(self, context, event_queue):
        self.contexts.append(context)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await self.script(context.get_user_input(), TaskUpdater(event_queue, context.task_id, context.context_id))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def said(task, text):
    return task.new_agent_message([Part(text=text)])


@contextmanager
def a2a_server(script, streaming=True):
    """Yield the executor, with the server's base address as its `url`. The card names an address that is not served."""
    interface = AgentInterface(url="http://localhost:1/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(name="desk", supported_interfaces=[interface], capabilities=AgentCapabilities(streaming=streaming))
    agent = Scripted(script)
    agent.handler = DefaultRequestHandler(agent, InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(agent.handler, "/rpc")])
    with serving(app, listen("127.0.0.1", 0, None, "")) as agent.url:
        yield agent
