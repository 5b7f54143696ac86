"""`runvars` with some of its Lua cut out, for showing that the fault suite notices, or what that part costs."""

import sys


def without(lua):
    """The command that launches it."""
    return [sys.executable, __file__, lua]


if __name__ == "__main__":
    from runvars_sidecar.cli.main import main
    from runvars_sidecar.store import script

    cut, whole = sys.argv.pop(1), script._code
    before = script._bundled_modules.__wrapped__()
    script._code = lambda file: whole(file).replace(cut, "")
    assert script._bundled_modules() != before, f"the script has no {cut!r}"
    main()
