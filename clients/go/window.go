// Deciding which execution's call is sent next.

package runvars

import "container/list"

const (
	windowBytes    = 8 << 20
	reserveBytes   = 8 << 20
	callCost       = 8 << 10
	smallCallBytes = 16 << 10
)

// window shares the room on the stream among executions, by "The window" in pipeline.proto.
// The pipeline's lock guards it.
type window struct {
	used, usedInReserve int
	// quiet is the line of lanes with nothing on the stream and a small call to send.
	quiet, others list.List
	lastWasQuiet  bool
	othersGoFirst bool
}

func (w *window) hasLine() bool {
	return w.quiet.Len()+w.others.Len() > 0
}

// lineUp has a lane wait with its next call. It keeps its place if it is in the right line.
func (w *window) lineUp(l *lane) {
	line := &w.others
	if l.held == 0 && len(l.nextCall().body) <= smallCallBytes {
		line = &w.quiet
	}
	if l.line != line {
		w.leaveLine(l)
		l.line, l.turn = line, line.PushBack(l)
	}
}

func (w *window) leaveLine(l *lane) {
	if l.line != nil {
		l.line.Remove(l.turn)
		l.line, l.turn = nil, nil
	}
}

// nextTurn gives the lane whose call goes next, or nil if there is room for none.
func (w *window) nextTurn() *lane {
	other := w.firstWithRoom()
	if w.quiet.Len() == 0 || other != nil && w.othersGoFirst {
		return other
	}
	if w.usedInReserve < reserveBytes || w.used < windowBytes && other == nil {
		return w.quiet.Front().Value.(*lane)
	}
	return other
}

func (w *window) firstWithRoom() *lane {
	for w.others.Len() > 0 && w.used < windowBytes {
		l := w.others.Front().Value.(*lane)
		if l.held < windowBytes-w.used {
			return l
		}
		w.leaveLine(l) // It has its share, and lines up again when one of its calls is answered.
	}
	return nil
}

// frameIsFull notes that the next call did not fit. Small calls must not keep a large one out of every frame.
func (w *window) frameIsFull() {
	w.othersGoFirst = w.lastWasQuiet
}

// admit counts the call whose turn it is as on the stream, and sends its lane to the back of the line.
func (w *window) admit(c *call) {
	l := c.lane
	w.lastWasQuiet, w.othersGoFirst = l.line == &w.quiet, false
	c.inReserve = w.lastWasQuiet && w.usedInReserve < reserveBytes
	w.charge(c, len(c.body)+callCost)
	l.line.MoveToBack(l.turn)
}

// release gives back the room of a call that has left the stream.
func (w *window) release(c *call) {
	w.charge(c, -len(c.body)-callCost)
}

func (w *window) charge(c *call, cost int) {
	c.lane.held += cost
	if c.inReserve {
		w.usedInReserve += cost
	} else {
		w.used += cost
	}
}
