package runvars

import (
	"strings"
	"sync/atomic"
)

// stateToken is what the handles derived from one another share. Any goroutine may read it, and
// only the holder of the pipeline's lock changes it.
type stateToken struct {
	text atomic.Value
}

func (t *stateToken) get() string {
	return t.text.Load().(string)
}

func (t *stateToken) set(token string) {
	t.text.Store(token)
}

// follow takes a reply's token only if it vouches for the one held, which would otherwise never be
// checked. It does if the call carried the one held, or if it is later in the same epoch.
func (t *stateToken) follow(carried, replied string) {
	held := t.get()
	if replied != "" && (held == carried || replied > held && epoch(replied) == epoch(held)) {
		t.set(replied)
	}
}

func epoch(token string) string {
	before, _, _ := strings.Cut(token, ".")
	return before
}
