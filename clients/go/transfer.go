// The retries and timeouts that forks, exports and imports share.

package runvars

import (
	"context"
	"errors"
	"time"

	pb "runvars.example/client/gen/runvars/v1"
)

var errStalled = errors.New("runvars: the sidecar has stalled")

// Progress is told how many bytes of a fork, an export or an import are done, on the caller's
// goroutine. expected is about how many there are in all. It may be passed, and is 0 in an import.
type Progress func(done, expected uint64)

// transfer is a fork, an export or an import: a call with a stream of its own, which may take long. It
// opens another stream after a break if it can, and knows whether it may have been applied.
type transfer struct {
	client *Client
	ctx    context.Context
	end    context.CancelCauseFunc

	// stall ends the transfer at stallsAt, which moves on whenever the sidecar does.
	stall    *time.Timer
	timeout  time.Duration
	stallsAt time.Time
	// lastAttempt is when a further stream would only risk turning a sure failure into doubt.
	lastAttempt time.Time

	// outage is why the last stream ended, or nil once the present one works.
	outage *Error
	// hasMoved is set once data has moved, after which no other stream can take over.
	hasMoved bool
	// mayApply is set once the present stream has sent all that the sidecar needs to make an execution.
	mayApply bool
	// inDoubt is set once such a stream has ended without saying what it did.
	inDoubt bool
}

// newTransfer starts the clock. The transfer fails when the sidecar has stalled for that long.
func (c *Client) newTransfer(ctx context.Context, timeout time.Duration) *transfer {
	t := &transfer{client: c, timeout: timeout, outage: c.connection.unanswered()}
	t.ctx, t.end = c.untilClosed(traced(ctx))
	t.stall = time.AfterFunc(timeout, func() { t.end(errStalled) })
	t.progressed()
	return t
}

func (t *transfer) close() {
	t.stall.Stop()
	t.end(nil)
}

// heard gives the sidecar its time afresh.
func (t *transfer) heard() {
	t.stallsAt = time.Now().Add(t.timeout)
	t.stall.Reset(t.timeout)
}

// progressed also gives further streams their time afresh.
func (t *transfer) progressed() {
	t.heard()
	deadline, bounded := t.ctx.Deadline()
	if !bounded || t.stallsAt.Before(deadline) {
		deadline = t.stallsAt
	}
	t.lastAttempt = deadline.Add(-resendMargin(deadline))
}

// untimed runs the caller's code, whose time is not the sidecar's. An error from it ends the transfer.
func (t *transfer) untimed(work func() error) error {
	t.stall.Stop()
	began := time.Now()
	if err := work(); err != nil {
		t.end(err)
		return err
	}
	took := time.Since(began)
	t.stallsAt, t.lastAttempt = t.stallsAt.Add(took), t.lastAttempt.Add(took)
	t.stall.Reset(time.Until(t.stallsAt))
	return nil
}

func (t *transfer) report(progress Progress, done, expected uint64) {
	if progress != nil {
		_ = t.untimed(func() error {
			progress(done, expected)
			return nil
		})
	}
}

// run calls attempt, which opens a stream and sees it through, until it succeeds or there is no hope.
func (t *transfer) run(attempt func(context.Context, pb.VariableServiceClient) error) error {
	for delay := new(backoff); ; {
		ctx, err := t.client.connection.authorized(t.ctx)
		if err == nil {
			err = attempt(ctx, pb.NewVariableServiceClient(t.client.connection.watches))
		}
		if err == nil {
			return nil
		}
		if final := t.afterBreak(err); final != nil {
			return final
		}
		if delay.sleep(t.ctx); t.ctx.Err() != nil {
			return t.failedBy(t.whyEnded())
		}
		if !t.inDoubt && time.Now().After(t.lastAttempt) {
			t.outage.cause = context.DeadlineExceeded
			return t.outage
		}
	}
}

// afterBreak gives the transfer's error, or nil if another stream may do better.
func (t *transfer) afterBreak(err error) error {
	if errors.Is(context.Cause(t.ctx), err) {
		return t.failedBy(t.whyEnded()) // The error is the caller's own, whatever it looks like.
	}
	if deadline, bounded := t.ctx.Deadline(); bounded && time.Until(deadline) <= 0 {
		<-t.ctx.Done() // gRPC may notice the deadline before the context does.
	}
	refused := streamRefusal(err)
	if refused == nil && t.client.pipeline.lifetime.Err() != nil {
		t.end(ErrClosed) // The channel may be closed before the context hears of it.
	}
	if refused == nil && t.ctx.Err() != nil {
		return t.failedBy(t.whyEnded())
	}
	why, passing := streamFailure(err, t.client.connection.config.Address)
	unknown := why.Reason == ErrOutcomeUnknown
	turnedAway := !passing || refused != nil && t.outage != nil
	t.inDoubt = t.inDoubt || unknown || t.mayApply && !turnedAway
	t.mayApply, t.outage = false, why
	switch {
	case (passing || unknown) && !t.hasMoved:
		return nil
	case refused == nil || why.Reason == ErrBadToken || why.Reason == ErrDeadlineExceeded:
		return t.failedBy(why)
	default: // The sidecar looks for an earlier stream's outcome before it refuses.
		return why
	}
}

func (t *transfer) whyEnded() error {
	cause := context.Cause(t.ctx)
	stalled := errors.Is(cause, errStalled)
	switch {
	case !stalled && !errors.Is(t.ctx.Err(), context.DeadlineExceeded):
		return cause
	case t.outage != nil:
		t.outage.cause = context.DeadlineExceeded
		return t.outage
	case stalled:
		return failure(ErrStoreUnavailable, context.DeadlineExceeded,
			"the sidecar at %s made no progress for %v", t.client.connection.config.Address, t.timeout)
	default:
		return failure(ErrDeadlineExceeded, context.DeadlineExceeded, "the time ran out")
	}
}

func (t *transfer) failedBy(cause error) error {
	if t.inDoubt || t.mayApply {
		return unknownOutcome(cause)
	}
	return cause
}
