"""`runvars` with its memory of resends cut out, for showing that the fault suite notices."""

from runvars_sidecar.cli.main import main
from runvars_sidecar.store import script

whole = script._code
script._code = lambda file: whole(file).replace("or resends.settled(execution, command)", "")
main()
