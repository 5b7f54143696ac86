// Keeping one execution's calls in order across refusals.

package runvars

import (
	"container/list"
	"time"
)

// lane has one execution's unanswered calls, and decides when the next of them may be sent. It
// follows pipeline.proto. The pipeline's lock guards it.
type lane struct {
	// calls is in sequence order. Outside a pause, those before next are on the stream and no others.
	calls    list.List
	next     *list.Element
	onStream int
	// held is the cost of the calls on the stream.
	held int
	// line is where it waits for its turn, if it does, and turn is its place there.
	line *list.List
	turn *list.Element

	paused bool
	// backingOff runs until the pause's backoff has passed.
	backingOff *time.Timer
	backoff    backoff
	// limit is how many calls may be on the stream since a pause, or 0 if there has been none.
	limit int
	// obstacle is the refusal that holds the calls back, until one of them gets past it.
	obstacle *Error
}

func (l *lane) add(c *call) {
	c.lane, c.place = l, l.calls.PushBack(c)
	if l.next == nil {
		l.next = c.place
	}
}

func (l *lane) remove(c *call) {
	if l.next == c.place {
		l.next = c.place.Next()
	}
	l.calls.Remove(c.place)
	c.lane, c.place = nil, nil
}

func (l *lane) nextCall() *call {
	return l.next.Value.(*call)
}

func (l *lane) lowestUnanswered() uint64 {
	return l.calls.Front().Value.(*call).sequence
}

// maySend tells whether there is a next call, and neither a pause nor its limit holds it back.
func (l *lane) maySend() bool {
	return l.next != nil && !l.paused && (l.limit == 0 || l.onStream < l.limit)
}

// resumeIfDue ends a pause whose backoff has passed and whose calls all have their replies.
func (l *lane) resumeIfDue() {
	if l.paused && l.backingOff == nil && l.onStream == 0 {
		l.paused, l.limit, l.next = false, 1, l.calls.Front()
	}
}

// answered accounts for a final answer to one of the calls.
func (l *lane) answered() {
	l.backoff = backoff{}
	if l.limit > 0 && !l.paused {
		l.limit++
		l.obstacle = nil
	}
}

// reset ends any pause and limit, and starts again from the first call. None is on the stream.
func (l *lane) reset() {
	if l.backingOff != nil {
		l.backingOff.Stop()
	}
	l.paused, l.backingOff, l.limit, l.obstacle, l.next = false, nil, 0, nil, l.calls.Front()
}
