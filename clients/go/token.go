// State tokens, by which a client notices that Redis has lost a write.

package runvars

import (
	"container/list"
	"strings"
	"sync"
	"sync/atomic"
)

// rememberedExecutions is how many executions a client remembers a token for.
const rememberedExecutions = 10_000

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

func (t *stateToken) follow(carried, replied string) {
	if vouches(replied, t.get(), carried) {
		t.set(replied)
	}
}

// tokenMemory has a token for each of the executions that a client used most lately, so that a new
// handle notices a loss too.
type tokenMemory struct {
	mutex   sync.Mutex
	entries map[string]*list.Element
	// recent has the entries, with the one that was used last at the front.
	recent list.List
}

type rememberedToken struct{ execution, token string }

func newTokenMemory() *tokenMemory {
	return &tokenMemory{entries: map[string]*list.Element{}}
}

// get gives an execution's token, or "" if there is none, and counts as a use.
func (m *tokenMemory) get(execution string) string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	entry := m.entries[execution]
	if entry == nil {
		return ""
	}
	m.recent.MoveToFront(entry)
	return entry.Value.(*rememberedToken).token
}

func (m *tokenMemory) follow(execution, carried, replied string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if entry := m.entries[execution]; entry != nil {
		if held := entry.Value.(*rememberedToken); vouches(replied, held.token, carried) {
			held.token = replied
		}
	} else if vouches(replied, "", carried) {
		m.entries[execution] = m.recent.PushFront(&rememberedToken{execution, replied})
		if m.recent.Len() > rememberedExecutions {
			delete(m.entries, m.recent.Remove(m.recent.Back()).(*rememberedToken).execution)
		}
	}
}

func (m *tokenMemory) forget(execution string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if entry := m.entries[execution]; entry != nil {
		m.recent.Remove(entry)
		delete(m.entries, execution)
	}
}

// unlessEqual leaves out a remembered token that the request already has as its state token.
func unlessEqual(remembered, stateToken string) string {
	if remembered == stateToken {
		return ""
	}
	return remembered
}

// vouches tells whether a reply's token may replace the one held, which would then never be checked.
// It may if the call carried the one held, or if it is later in the same epoch.
func vouches(replied, held, carried string) bool {
	return replied != "" && (held == carried || replied > held && epoch(replied) == epoch(held))
}

func epoch(token string) string {
	before, _, _ := strings.Cut(token, ".")
	return before
}
