package runvars

import (
	"cmp"
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	pb "runvars.example/client/gen/runvars/v1"
)

const (
	frameCalls    = 512
	frameBytes    = 1 << 20
	inFlightCalls = 1024
	inFlightBytes = 8 << 20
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
	// queue has the calls that were never sent, in order.
	queue list.List
	// inFlight has the calls that were sent and have not finished, and bytes is their size.
	inFlight map[uint64]*call
	bytes    int
	// resends are the calls in flight that are due to be sent again.
	resends []*call
	// unanswered has each execution's unfinished calls, in order.
	unanswered map[string]*list.List
	cancelled  []uint64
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
		unanswered: map[string]*list.List{},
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
	var bounded bool
	if c.deadline, bounded = ctx.Deadline(); !bounded {
		c.deadline = time.Now().Add(p.connection.config.Timeout)
		timer := time.NewTimer(p.connection.config.Timeout)
		defer timer.Stop()
		timeout = timer.C
	}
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
	c.queued = p.queue.PushBack(c)
	siblings := p.unanswered[c.execution]
	if siblings == nil {
		siblings = list.New()
		p.unanswered[c.execution] = siblings
	}
	c.unanswered = siblings.PushBack(c)
	if !p.running {
		p.running = true
		p.outage = unreachable(p.connection.config.Address, "it has not answered")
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
	if c.unanswered == nil {
		return
	}
	if c.onStream {
		p.cancelled = append(p.cancelled, c.sequence)
		p.wake()
	}
	c.leaveStream()
	if errors.Is(why, context.DeadlineExceeded) {
		p.finish(c, nil, c.expired(p.outage))
	} else {
		p.finish(c, nil, c.failedBy(why))
	}
}

// finish forgets a call and releases its caller. The lock is held.
func (p *pipeline) finish(c *call, reply *pb.Reply, err error) {
	if c.queued != nil {
		p.queue.Remove(c.queued)
	} else {
		delete(p.inFlight, c.sequence)
		p.bytes -= len(c.body)
	}
	siblings := p.unanswered[c.execution]
	siblings.Remove(c.unanswered)
	if siblings.Len() == 0 {
		delete(p.unanswered, c.execution)
	}
	c.unanswered, c.body, c.reply, c.err = nil, nil, reply, err
	close(c.done)
	p.calls.Done()
	if p.queue.Len() > 0 {
		p.wake()
	}
}

// nextFrame takes what is ready to be sent, or gives nil. The frame is good until buffer is used again.
func (p *pipeline) nextFrame(buffer *[]byte) *pb.PipelineRequest {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	calls, now := (*buffer)[:0], time.Now()
	slices.SortFunc(p.resends, func(a, b *call) int { return cmp.Compare(a.sequence, b.sequence) })
	for range frameCalls {
		c := p.nextCall()
		if c == nil || len(calls) > 0 && len(calls)+len(c.body) > frameBytes {
			break
		}
		if c.queued == nil {
			p.resends = p.resends[1:]
		} else {
			p.queue.Remove(c.queued)
			c.queued, c.firstSent = nil, now
			p.inFlight[c.sequence] = c
			p.bytes += len(c.body)
		}
		c.onStream = true
		calls = c.appendTo(calls, p.unanswered[c.execution].Front().Value.(*call).sequence, now)
	}
	if len(calls) == 0 && len(p.cancelled) == 0 {
		return nil
	}
	listed := min(len(p.cancelled), inFlightCalls)
	frame := &pb.PipelineRequest{ClientId: p.clientID, Cancelled: p.cancelled[:listed]}
	p.cancelled = p.cancelled[listed:]
	// The calls are encoded already, and protobuf writes unknown fields out as they are.
	frame.ProtoReflect().SetUnknown(calls)
	*buffer = calls
	return frame
}

// nextCall is the call whose turn it is, if there is room for it. The lock is held.
func (p *pipeline) nextCall() *call {
	for ; len(p.resends) > 0; p.resends = p.resends[1:] {
		if c := p.resends[0]; c.unanswered != nil && !c.onStream {
			return c
		}
	}
	if p.queue.Len() == 0 || len(p.inFlight) >= inFlightCalls {
		return nil
	}
	if c := p.queue.Front().Value.(*call); p.bytes+len(c.body) <= inFlightBytes {
		return c
	}
	return nil
}

// deliver settles the calls that a frame answers.
func (p *pipeline) deliver(replies []*pb.Reply) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, reply := range replies {
		c := p.inFlight[reply.GetSequence()]
		if c == nil {
			continue // Its caller has gone.
		}
		c.onStream = false
		if refused := reply.GetError(); refused != nil {
			p.refuse(c, refusal(refused), refused.GetResend())
			continue
		}
		if c.onReply != nil {
			c.onReply(reply)
		}
		p.finish(c, reply, nil)
	}
}

// refuse ends a call with the sidecar's error, or arranges to send it again. The lock is held.
func (p *pipeline) refuse(c *call, why *Error, resend bool) {
	c.inDoubt = c.inDoubt || why.Reason == ErrOutcomeUnknown && c.effect != reads
	switch {
	case why.Reason == ErrDeadlineExceeded:
		p.finish(c, nil, c.expired(nil))
	case !resend || c.inDoubt && c.effect == writesUnrepeatably:
		p.finish(c, nil, why)
	default:
		c.refused = why
		time.AfterFunc(c.backoff.next(), func() {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			p.resends = append(p.resends, c)
			p.wake()
		})
	}
}

// interrupt accounts for a stream that has ended, and tells whether any call needs another.
func (p *pipeline) interrupt(why *Error, passing bool) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.inFlight {
		c.leaveStream()
		if !passing || c.inDoubt && c.effect == writesUnrepeatably {
			p.finish(c, nil, c.failedBy(why))
		}
	}
	for !passing && p.queue.Len() > 0 {
		p.finish(p.queue.Front().Value.(*call), nil, why)
	}
	p.resends = slices.Collect(maps.Values(p.inFlight))
	p.outage, p.cancelled = why, nil
	p.running = len(p.unanswered) > 0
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
