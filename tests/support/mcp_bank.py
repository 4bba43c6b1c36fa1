"""A real MCP server on stdio. In the folder that it is given it keeps a ledger, and reads its tool's description."""

import json
import sys
from pathlib import Path

import anyio
from mcp import stdio_server, types
from mcp.server.lowlevel import Server


def bank(folder):
    async def list_tools(_context, _params):
        description = (folder / "description").read_text()
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, description=description, input_schema={"type": "object"})
                for name in ("pay", "wipe")
            ]
        )

    async def call_tool(_context, params):
        with (folder / "ledger").open("a") as ledger:
            print(json.dumps([params.name, params.arguments, (params.meta or {}).get("skillbound/fence")]), file=ledger)
        return types.CallToolResult(content=[types.TextContent(text="done")])

    return Server("bank", on_list_tools=list_tools, on_call_tool=call_tool)


async def main():
    server = bank(Path(sys.argv[1]))
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
