package runvars

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	pb "runvars.example/client/gen/runvars/v1"
)

// paused is a client with a stream on which it has sent some calls to one execution.
type paused struct {
	sidecar *scriptedSidecar
	client  *Client
	stream  *scriptedStream
	sent    []*pb.Call
}

// pauseAfter sends that many calls, and refuses the first. The calls are withdrawn when the test ends.
func pauseAfter(t *testing.T, calls int) paused {
	sidecar := startSidecar(t)
	client := sidecar.client(Config{})
	for i := range calls {
		setLater(t.Context(), client.Execution("run"), i)
	}
	stream := sidecar.accept()
	sent := stream.calls(calls)
	stream.reply(refused(sent[0], ErrOverloaded, true))
	return paused{sidecar, client, stream, sent}
}

// expectNoMore shows that the execution sends nothing, and that another is not held up.
func (p paused) expectNoMore(t *testing.T) {
	t.Helper()
	for range 2 { // The first round trip ensures that the client has seen all earlier replies.
		wait := setLater(t.Context(), p.client.Execution("other"), 1)
		call := p.stream.call()
		equal(t, call.GetSet().GetContext().GetExecution(), "other")
		p.stream.reply(stored(call, ""))
		must(wait())
	}
}

func TestPauseLastsUntilEveryCallOnTheStreamHasAReply(t *testing.T) {
	p := pauseAfter(t, 2)
	p.expectNoMore(t)
	setLater(t.Context(), p.client.Execution("run"), "new")
	time.Sleep(5 * shortestBackoff) // The backoff alone must not end the pause.
	p.expectNoMore(t)
	p.stream.reply(refused(p.sent[1], ErrOverloaded, true))
	equal(t, p.stream.call().GetSequence(), 1)
}

func TestAfterAPauseEachFinalAnswerAdmitsOneMoreCallInOrder(t *testing.T) {
	p := pauseAfter(t, 7)
	for _, call := range p.sent[1:] {
		p.stream.reply(refused(call, ErrOverloaded, true))
	}
	var sequence uint64
	for _, limit := range []int{1, 2, 4} {
		calls := p.stream.calls(limit)
		p.expectNoMore(t)
		for _, call := range calls {
			sequence++
			equal(t, call.GetSequence(), sequence)
			p.stream.reply(refused(call, ErrTypeMismatch, false))
		}
	}
}

func TestNewStreamEndsAPauseAndKeepsTheOrder(t *testing.T) {
	p := pauseAfter(t, 20)
	p.expectNoMore(t)
	p.stream.end <- errGoingAway
	for i, call := range p.sidecar.accept().calls(20) {
		equal(t, call.GetSequence(), uint64(i+1))
		equal(t, call.GetResentAfterMs() > 0, i > 0)
	}
}

func TestWithdrawingTheLastCallOnTheStreamEndsAPause(t *testing.T) {
	sidecar := startSidecar(t)
	run := sidecar.client(Config{}).Execution("run")
	setLater(t.Context(), run, 1)
	stream := sidecar.accept()
	first := stream.call()
	ctx, cancel := context.WithCancel(t.Context())
	setLater(ctx, run, 2)
	stream.call()
	stream.reply(refused(first, ErrOverloaded, true))
	cancel()
	equal(t, stream.call().GetSequence(), 1)
}

func TestRefusedCallIsNotResentAtTheEndOfItsTimeUnlessInDoubt(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		call call
		late bool
	}{
		{call{refused: &Error{}}, true},
		{call{lane: &lane{obstacle: &Error{}}}, true},
		{call{refused: &Error{}, inDoubt: true}, false},
		{call{lane: &lane{}}, false},
	} {
		c.call.deadline, c.call.resendMargin = now.Add(time.Second), longestResendMargin
		equal(t, c.call.isTooLate(now), false)
		equal(t, c.call.isTooLate(now.Add(800*time.Millisecond)), c.late)
		equal(t, c.call.isTooLate(now.Add(time.Second)), true)
	}
}

func TestCallHeldBehindAPauseIsToldWhatIsInTheWay(t *testing.T) {
	for reason, want := range map[Reason]Reason{ErrOverloaded: ErrOverloaded, ErrOutcomeUnknown: ErrStoreUnavailable} {
		p := pauseAfter(t, 3)
		p.stream.reply(refused(p.sent[1], reason, true))
		p.expectNoMore(t)
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		err := errorOf(p.client.Execution("run").Set(ctx, "x", 1))
		cancel()
		failsWith(t, err, want)
		equal(t, strings.Count(err.Error(), refusalCause), 1)
	}
}

func TestWriteInDoubtGivesTheCauseOnceAndNotTheRefusalsMessage(t *testing.T) {
	sidecar := startSidecar(t)
	wait := setLater(t.Context(), sidecar.client(Config{}).Execution("run"), 1)
	stream := sidecar.accept()
	stream.reply(refused(stream.call(), ErrOutcomeUnknown, true))
	stream.reply(refused(stream.call(), ErrStoreUnavailable, true))
	stream.reply(refused(stream.call(), ErrDeadlineExceeded, false))
	err, _ := errors.AsType[*Error](errorOf(wait()))
	failsWith(t, err, ErrOutcomeUnknown)
	equal(t, strings.Count(err.Message, refusalCause), 1)
	equal(t, strings.Contains(err.Message, refusalClaim), false)
	equal(t, err.Metadata["cause"], refusalCause)
}
