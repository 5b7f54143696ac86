"""`runvars` with the Lua that its first argument gives cut out, for showing that the fault suite notices."""

import sys

from runvars_sidecar.cli.main import main
from runvars_sidecar.store import script

cut, whole = sys.argv.pop(1), script._code
script._code = lambda file: whole(file).replace(cut, "")
main()
