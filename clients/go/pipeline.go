// Batching calls into frames, and resending them until each has an outcome.

package runvars

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	pb "runvars.example/client/gen/runvars/v1"
)

const (
	frameCalls         = 512
	frameBytes         = 1 << 20
	frameCancellations = 1024
)

// pipeline keeps the books on a client's calls: which wait, which are in flight, and how each ends.
// The goroutines that move them are in stream.go.
type pipeline struct {
	connection *connection
	clientID   string
	// lifetime ends when the client has closed.
	lifetime context.Context
	stop     context.CancelFunc
	// work wakes the sender.
	work chan struct{}
	// calls counts those that have not finished.
	calls sync.WaitGroup

	mutex    sync.Mutex
	sequence uint64
	// lanes has every call that has not finished, by execution.
	lanes  map[string]*lane
	window window
	// arrivals counts the calls that were submitted since the last frame.
	arrivals int
	// inFlight has the calls that are unanswered on the open stream.
	inFlight  map[uint64]*call
	cancelled []uint64
	// outage is why no stream is open, or nil if one is.
	outage  *Error
	running bool
	closed  bool
}

func newPipeline(connection *connection) *pipeline {
	lifetime, stop := context.WithCancel(context.Background())
	return &pipeline{
		connection: connection,
		clientID:   rand.Text(),
		lifetime:   lifetime,
		stop:       stop,
		work:       make(chan struct{}, 1),
		inFlight:   map[uint64]*call{},
		lanes:      map[string]*lane{},
	}
}

// do sends a request, as often as it takes, and waits for its outcome.
func (p *pipeline) do(ctx context.Context, c *call, request *pb.Call) (*pb.Reply, error) {
	var err error
	if c.body, err = encodeCall(ctx, request); err != nil {
		return nil, err
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, c.expired(nil)
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var timeout <-chan time.Time
	deadline, bounded := ctx.Deadline()
	if !bounded {
		deadline = time.Now().Add(p.connection.config.Timeout)
		timer := time.NewTimer(p.connection.config.Timeout)
		defer timer.Stop()
		timeout = timer.C
	}
	c.deadline, c.resendMargin = deadline, resendMargin(deadline)
	c.done = make(chan struct{})
	if err := p.submit(c); err != nil {
		return nil, err
	}
	select {
	case <-c.done:
	case <-timeout:
		p.abandon(c, context.DeadlineExceeded)
	case <-ctx.Done():
		p.abandon(c, ctx.Err())
	}
	return c.reply, c.err
}

func (p *pipeline) submit(c *call) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.calls.Add(1)
	p.sequence++
	c.sequence = p.sequence
	p.arrivals++
	l := p.lanes[c.execution]
	if l == nil {
		l = new(lane)
		p.lanes[c.execution] = l
	}
	l.add(c)
	p.review(l)
	if !p.running {
		p.running = true
		p.outage = p.connection.unanswered()
		go p.run()
	}
	p.wake()
	return nil
}

func (p *pipeline) wake() {
	select {
	case p.work <- struct{}{}:
	default:
	}
}

// abandon ends a call whose caller has stopped waiting, unless it has just finished.
func (p *pipeline) abandon(c *call, why error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if c.lane == nil {
		return
	}
	if p.land(c.sequence) != nil {
		c.doubt()
		p.cancelled = append(p.cancelled, c.sequence)
	}
	if errors.Is(why, context.DeadlineExceeded) {
		p.finish(c, nil, c.expired(p.outage))
	} else {
		p.finish(c, nil, c.failedBy(why))
	}
	p.wake()
}

// land takes a call off the stream, or gives nil if it is not there. The lock is held.
func (p *pipeline) land(sequence uint64) *call {
	c := p.inFlight[sequence]
	if c != nil {
		delete(p.inFlight, sequence)
		p.window.release(c)
		c.lane.onStream--
	}
	return c
}

// finish forgets a call that is not on the stream, and releases its caller. The lock is held.
func (p *pipeline) finish(c *call, reply *pb.Reply, err error) {
	l := c.lane
	l.remove(c)
	if l.calls.Len() == 0 {
		l.reset()
		delete(p.lanes, c.execution)
	}
	p.review(l)
	c.body, c.reply, c.err = nil, reply, err
	close(c.done)
	p.calls.Done()
}

// review keeps a lane that has changed in line only while it may send. The lock is held.
func (p *pipeline) review(l *lane) {
	l.resumeIfDue()
	if l.maySend() {
		p.window.lineUp(l)
	} else {
		p.window.leaveLine(l)
	}
}

// nextFrame takes what is ready to be sent, or gives nil. The frame is good until buffer is used again.
func (p *pipeline) nextFrame(buffer *[]byte) *pb.PipelineRequest {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.arrivals = 0
	calls, now := (*buffer)[:0], time.Now()
	for count := 0; ; {
		l := p.window.nextTurn()
		if l == nil {
			break
		}
		c := l.nextCall()
		if c.isTooLate(now) {
			p.finish(c, nil, c.expired(nil))
			continue
		}
		if count == frameCalls || count > 0 && len(calls)+len(c.body) > frameBytes {
			p.window.frameIsFull()
			break
		}
		calls = c.appendTo(calls, now)
		count++
		p.inFlight[c.sequence] = c
		p.window.admit(c)
		l.onStream++
		l.next = l.next.Next()
		p.review(l)
	}
	if len(calls) == 0 && len(p.cancelled) == 0 {
		return nil
	}
	listed := min(len(p.cancelled), frameCancellations)
	frame := &pb.PipelineRequest{ClientId: p.clientID, Cancelled: p.cancelled[:listed]}
	p.cancelled = p.cancelled[listed:]
	// The calls are encoded already, and protobuf writes unknown fields out as they are.
	frame.ProtoReflect().SetUnknown(calls)
	*buffer = calls
	return frame
}

// deliver settles the calls that a frame answers.
func (p *pipeline) deliver(replies []*pb.Reply) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, reply := range replies {
		c := p.land(reply.GetSequence())
		if c == nil {
			continue // Its caller has gone.
		}
		refused := reply.GetError()
		if refused.GetResend() {
			p.postpone(c, refusal(refused))
			continue
		}
		c.lane.answered()
		switch {
		case refused == nil:
			if c.onReply != nil {
				c.onReply(reply)
			}
			p.finish(c, reply, nil)
		case Reason(refused.GetReason()) == ErrDeadlineExceeded:
			p.finish(c, nil, c.expired(nil))
		default:
			p.finish(c, nil, refusal(refused))
		}
	}
	if p.window.hasLine() {
		p.wake()
	}
}

// postpone pauses the execution of a call that the sidecar wants sent again. The lock is held.
func (p *pipeline) postpone(c *call, why *Error) {
	l := c.lane
	c.refused, l.obstacle = why, why
	if why.Reason == ErrOutcomeUnknown {
		c.doubt()
	}
	if !l.paused {
		l.paused = true
		var timer *time.Timer
		timer = time.AfterFunc(l.backoff.next(), func() {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			if l.backingOff == timer { // Otherwise the lane was reset while this waited for the lock.
				l.backingOff = nil
				p.review(l)
				p.wake()
			}
		})
		l.backingOff = timer
	}
	switch {
	case !c.mayBeResent():
		p.finish(c, nil, c.failedBy(why))
	case c.isTooLate(time.Now()):
		p.finish(c, nil, c.expired(nil))
	default:
		p.review(l)
	}
}

// interrupt accounts for a stream that has ended, and tells whether any call needs another.
func (p *pipeline) interrupt(why *Error, passing bool) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for sequence := range p.inFlight {
		c := p.land(sequence)
		c.doubt()
		if !c.mayBeResent() {
			p.finish(c, nil, c.failedBy(why))
		}
	}
	for _, l := range p.lanes {
		l.reset()
		p.review(l)
		for !passing && l.calls.Len() > 0 {
			c := l.calls.Front().Value.(*call)
			p.finish(c, nil, c.failedBy(why))
		}
	}
	p.outage, p.cancelled = why, nil
	p.running = len(p.lanes) > 0
	return p.running
}

// close refuses new calls, waits for the others, and ends the stream.
func (p *pipeline) close() {
	p.mutex.Lock()
	p.closed = true
	p.mutex.Unlock()
	p.calls.Wait()
	p.stop()
}
