"""The means by which the rest of the package gets between MiniStack's functions."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ministack import app

Json = dict[str, Any]
#: What MiniStack's handlers answer: status, headers, body.
Reply = tuple[int, dict[str, str], bytes]
Original = Callable[..., Any]

T = TypeVar("T")


def wrap(owner: Any, name: str) -> Callable[[Original], None]:
    """Puts the decorated function in place of `owner.name`, which becomes its first argument.

    `owner` is a module, a class, or a table of handlers.
    """

    def install(replacement: Original) -> None:
        original = owner[name] if isinstance(owner, dict) else getattr(owner, name)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        if isinstance(owner, dict):
            owner[name] = wrapper
            return
        setattr(owner, name, wrapper)
        # `from module import name` leaves copies of the binding in other modules.
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("ministack.") and vars(module).get(name) is original:
                setattr(module, name, wrapper)

    return install


def await_on_loop(work: Coroutine[Any, Any, T]) -> T:
    """From a worker thread, runs `work` where requests are served, so that it races with none."""
    return asyncio.run_coroutine_threadsafe(work, app._MAIN_LOOP).result()


def blocking(step: Callable[..., Coroutine[Any, Any, Any]]) -> Original:
    """Turns a coroutine function into a handler that MiniStack can call on a worker thread."""
    return lambda *args: await_on_loop(step(*args))


def later(seconds: float, action: Callable[[], object]) -> None:
    """Runs `action` on a thread of its own, in the present account and region."""
    timer = threading.Timer(seconds, contextvars.copy_context().run, [action])
    timer.daemon = True
    timer.start()
