"""The Lua modules in `lua/`, bundled into the one script that Redis runs."""

import functools
import hashlib
import re
from importlib import resources
from typing import NamedTuple

# A module's functions are created on every run of the script, so each is set up only when it is first needed.
_PRELUDE = """local loaders, loaded = {}, {}
local function require(name)
  local module = loaded[name]
  if not module then module = loaders[name]() loaded[name] = module end
  return module
end
"""


class Script(NamedTuple):
    source: bytes
    sha: bytes


@functools.cache
def script(*, when_full: bool) -> Script:
    """The script. Redis refuses the usual one whole when it is out of memory, and lets the other in."""
    files = sorted(resources.files(__package__).joinpath("lua").iterdir(), key=lambda file: file.name)
    modules = "".join(
        f"loaders.{file.name.removesuffix('.lua')} = function()\n{_code(file.read_text('utf-8'))}end\n"
        for file in files
    )
    source = f"#!lua{' flags=allow-oom' if when_full else ''}\n{_PRELUDE}{modules}return loaders.main()\n".encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest().encode())


def _code(module: str) -> str:
    return re.sub(r"(?m)^ *(--.*)?\n", "", module)
