package runvars

import "testing"

func TestRunRefusesAScopeBeforeItRecordsAnything(t *testing.T) {
	sidecar := startSidecar(t)
	failsWith(t, sidecar.client(Config{}).Execution("run").Scope("sub").Run(t.Context(), nil), ErrInvalidRequest)
	equal(t, len(sidecar.streams), 0)
}
