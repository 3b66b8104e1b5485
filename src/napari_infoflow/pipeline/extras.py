"""Goes once the viewer calls `Declaration.run`."""

from typing import Any

from ..analyses import declared


def extra(name: str, options: Any, data: Any, agents: Any, radius: Any, _: Any = None) -> Any:
    return declared(name).run(data, agents, radius, options)
