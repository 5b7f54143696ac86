// Queueing one client's updates of a variable.

package runvars

import (
	"context"
	"sync"
)

// turns lets one update of a variable run at a time, in the order of their arrival. Otherwise n
// parallel updates would make about n²/2 attempts.
type turns struct {
	mutex sync.Mutex
	// queues has an entry for a variable only while an update has or awaits its turn.
	queues map[variableKey]*turnQueue
}

func newTurns() *turns {
	return &turns{queues: map[variableKey]*turnQueue{}}
}

type variableKey struct{ execution, scope, name string }

type turnQueue struct {
	// taken is full while someone has the turn.
	taken   chan struct{}
	members int
}

// take waits for the turn, and gives the function that passes it on, or nil if the context ends first.
func (t *turns) take(ctx context.Context, key variableKey) (release func()) {
	queue := t.join(key)
	select {
	case queue.taken <- struct{}{}:
		return func() {
			<-queue.taken
			t.leave(key)
		}
	case <-ctx.Done():
		t.leave(key)
		return nil
	}
}

func (t *turns) join(key variableKey) *turnQueue {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.queues[key] == nil {
		t.queues[key] = &turnQueue{taken: make(chan struct{}, 1)}
	}
	t.queues[key].members++
	return t.queues[key]
}

func (t *turns) leave(key variableKey) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.queues[key].members--; t.queues[key].members == 0 {
		delete(t.queues, key)
	}
}
