"""The Lua modules in `lua/`, bundled into the one script that Redis runs."""

import functools
import hashlib
import re
from importlib import resources
from typing import NamedTuple

# A module's functions are created on every run of the script, so each is set up only when it is first needed.
_BUNDLE = """#!lua{flags}
local loaded, require = {{}}
local function load_module(name)
{modules}end
function require(name)
  local module = loaded[name]
  if not module then module = load_module(name) loaded[name] = module end
  return module
end
return load_module('main')
"""


class Script(NamedTuple):
    source: bytes
    sha: bytes


@functools.cache
def script(*, when_full: bool) -> Script:
    """The script. Redis refuses the usual one whole when it is out of memory, and lets the other in."""
    files = sorted(resources.files(__package__).joinpath("lua").iterdir(), key=lambda file: file.name)
    modules = "".join(
        f"if name == '{file.name.removesuffix('.lua')}' then\n{_code(file.read_text('utf-8'))}end\n" for file in files
    )
    source = _BUNDLE.format(flags=" flags=allow-oom" if when_full else "", modules=modules).encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest().encode())


def _code(module: str) -> str:
    return re.sub(r"(?m)^ *(--.*)?\n", "", module)
