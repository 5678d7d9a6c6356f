"""An MCP server over each user's own content. The user is the subject of a verified JWT, never an argument."""

import argparse
from pathlib import Path
from typing import Annotated, Literal

from content_store import ContentStore, Item
from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth.providers.jwt import JWTVerifier
from fastmcp.server.dependencies import get_access_token
from mcp.types import ToolAnnotations
from pydantic import Field

READ_ONLY = ToolAnnotations(read_only_hint=True)


def create_server(store: ContentStore, public_key: str) -> FastMCP:
    verifier = JWTVerifier(public_key=public_key, algorithm="ES256", issuer="assistant", audience="content")
    server = FastMCP("content", auth=verifier)

    @server.tool(annotations=READ_ONLY)
    def search_my_content(
        query: Annotated[str, Field(description="Words to look for.", max_length=500)],
        media_type: Literal["post", "photo", "any"] = "any",
        limit: Annotated[int, Field(ge=1, le=20)] = 5,
    ) -> list[Item]:
        """Search the user's own posts and photo captions. The best matches come first."""
        return store.search(current_user(), query, None if media_type == "any" else media_type, limit)

    @server.tool
    def save_run_summary(summary: Annotated[str, Field(min_length=1, max_length=2000)]) -> str:
        """Remember what a run was about."""
        store.save_summary(current_user(), summary)
        return "Saved."

    @server.tool(annotations=READ_ONLY)
    def recent_run_summaries(limit: Annotated[int, Field(ge=1, le=10)] = 3) -> list[str]:
        """What the last runs were about, oldest first."""
        return store.recent_summaries(current_user(), limit)

    return server


def current_user() -> str:
    token = get_access_token()
    subject = token.claims.get("sub") if token else None
    if not isinstance(subject, str) or not subject:
        raise ToolError("The token names no user.")
    return subject


def from_command_line() -> tuple[FastMCP, int]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--public-key", type=Path, required=True, help="the PEM file that verifies tokens")
    parser.add_argument("--database", type=Path, required=True)
    parser.add_argument("--content", type=Path, default=Path(__file__).with_name("content.json"))
    options = parser.parse_args()
    store = ContentStore(options.database)
    store.load(options.content)
    return create_server(store, options.public_key.read_text()), options.port


def serve(server: FastMCP, port: int) -> None:
    # The banner would ask PyPI for a newer version.
    server.run(transport="http", host="127.0.0.1", port=port, show_banner=False, uvicorn_config={"access_log": False})


if __name__ == "__main__":
    serve(*from_command_line())
