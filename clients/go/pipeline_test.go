package runvars

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "runvars.example/client/gen/runvars/v1"
)

var errGoingAway = status.Error(codes.Unavailable, "going away")

func TestBrokenStreamResendsTheSameCallsInOrder(t *testing.T) {
	sidecar := startSidecar(t)
	run := sidecar.client(Config{}).Execution("run")
	var waits []func() (Result, error)
	for i := range 20 {
		waits = append(waits, setLater(t.Context(), run, i))
	}
	stream := sidecar.accept()
	first := stream.calls(20)
	stream.end <- errGoingAway

	stream = sidecar.accept()
	for i, again := range stream.calls(20) {
		equal(t, again.GetSequence(), uint64(i+1))
		equal(t, proto.Equal(again.GetSet(), first[i].GetSet()), true)
		equal(t, first[i].GetResentAfterMs(), 0)
		equal(t, again.GetResentAfterMs() > 0, true)
		stream.reply(stored(again, ""))
	}
	for _, wait := range waits {
		must(wait())
	}
}

func TestLowestUnansweredIsKeptForEachExecution(t *testing.T) {
	sidecar := startSidecar(t)
	client := sidecar.client(Config{})
	slow := setLater(t.Context(), client.Execution("a"), 1)
	stream := sidecar.accept()
	held := stream.call()
	for _, next := range []struct {
		execution string
		lowest    uint64
	}{{"b", 2}, {"a", 1}, {"b", 4}} {
		wait := setLater(t.Context(), client.Execution(next.execution), 1)
		call := stream.call()
		equal(t, call.GetLowestUnanswered(), next.lowest)
		stream.reply(stored(call, ""))
		must(wait())
	}
	stream.reply(stored(held, ""))
	must(slow())
	client.Close()
	p := client.pipeline
	equal(t, len(p.lanes)+len(p.inFlight)+p.window.used+p.window.usedInReserve, 0)
	equal(t, p.window.hasLine(), false)
}

func TestFramesAndCallsInFlightAreBounded(t *testing.T) {
	for _, load := range []struct{ calls, bytes, inFlight int }{{1500, 100, 505}, {40, 300_000, 14}} {
		sidecar := startSidecar(t)
		run := sidecar.client(Config{Caller: "c"}).Execution("run")
		var waits []func() (Result, error)
		for range load.calls {
			waits = append(waits, setLater(t.Context(), run, strings.Repeat("x", load.bytes)))
		}
		stream := sidecar.accept()
		var held []*pb.Call
		for received := 0; received < load.calls; {
			frame := must(stream.Recv())
			received += len(frame.GetCalls())
			held = append(held, frame.GetCalls()...)
			equal(t, len(frame.GetCalls()) <= frameCalls && proto.Size(frame) < frameBytes+1024, true)
			equal(t, len(held) <= load.inFlight, true)
			if len(held) == load.inFlight || received == load.calls {
				for _, call := range held {
					stream.reply(stored(call, ""))
				}
				held = nil
			}
		}
		for _, wait := range waits {
			must(wait())
		}
	}
}

func TestCallThatCannotBeSentFailsAtOnce(t *testing.T) {
	run := startSidecar(t).client(Config{}).Execution("run")
	failsWith(t, errorOf(run.Set(t.Context(), "x", strings.Repeat("x", 4<<20))), ErrLimitExceeded)
	failsWith(t, errorOf(run.Set(t.Context(), "\xff", 1)), ErrInvalidRequest)
	failsWith(t, errorOf(run.Watch(t.Context(), EventQuery{Node: "\xff"})), ErrInvalidRequest)
}

func TestCancelledWriteIsInDoubtAndReportedToTheSidecar(t *testing.T) {
	sidecar := startSidecar(t)
	ctx, cancel := context.WithCancel(t.Context())
	wait := setLater(ctx, sidecar.client(Config{}).Execution("run"), 1)
	stream := sidecar.accept()
	call := stream.call()
	cancel()
	failsWith(t, errorOf(wait()), ErrOutcomeUnknown, context.Canceled)
	equal(t, must(stream.Recv()).GetCancelled()[0], call.GetSequence())
}

func TestWriteThatWasNeverSentIsNotInDoubt(t *testing.T) {
	for _, address := range []string{"unix:" + socketPath(t), startSidecar(t).address} {
		client := must(NewClient(Config{Address: address, Timeout: 100 * time.Millisecond}))
		failsWith(t, errorOf(client.Execution("run").Set(t.Context(), "x", 1)), ErrStoreUnavailable, context.DeadlineExceeded)
		failsWith(t, errorOf(client.Execution("run").Watch(t.Context(), EventQuery{})), ErrStoreUnavailable, context.DeadlineExceeded)
		client.Close()
	}
}

func TestOutcomeOfAResendDependsOnWhetherTheWriteIsInDoubt(t *testing.T) {
	for _, c := range []struct{ first, second, want Reason }{
		{ErrOverloaded, ErrDeadlineExceeded, ErrOverloaded},
		{ErrOverloaded, ErrTypeMismatch, ErrTypeMismatch},
		{ErrOutcomeUnknown, ErrDeadlineExceeded, ErrOutcomeUnknown},
		{ErrOutcomeUnknown, ErrStoreFull, ErrStoreFull},
	} {
		sidecar := startSidecar(t)
		wait := setLater(t.Context(), sidecar.client(Config{}).Execution("run"), 1)
		stream := sidecar.accept()
		stream.reply(refused(stream.call(), c.first, true))
		again := stream.call()
		equal(t, again.GetSequence(), 1)
		equal(t, again.GetResentAfterMs() > 0, c.first == ErrOutcomeUnknown)
		stream.reply(refused(again, c.second, false))
		failsWith(t, errorOf(wait()), c.want)
	}
}

func TestDeleteExecutionIsNotResent(t *testing.T) {
	sidecar := startSidecar(t)
	run := sidecar.client(Config{}).Execution("run")
	wait := later(func() (bool, error) { return run.DeleteExecution(t.Context()) })
	stream := sidecar.accept()
	stream.call()
	stream.end <- errGoingAway
	err := errorOf(wait())
	failsWith(t, err, ErrOutcomeUnknown)
	equal(t, errors.Is(err, ErrStoreUnavailable), false)
}

func TestTokenIsReadAgainForEachStream(t *testing.T) {
	sidecar, file := startSidecar(t), filepath.Join(t.TempDir(), "token")
	run := sidecar.client(Config{TokenFile: file}).Execution("run")
	failsWith(t, errorOf(run.Set(t.Context(), "x", 1)), ErrBadToken, os.ErrNotExist)
	for _, token := range []string{"old", "new"} {
		equal(t, os.WriteFile(file, []byte(" "+token+"\r\nanother\n"), 0o600), nil)
		wait := setLater(t.Context(), run, 1)
		stream := <-sidecar.streams
		equal(t, metadata.ValueFromIncomingContext(stream.Context(), "authorization")[0], "Bearer "+token)
		stream.end <- status.Error(codes.Unauthenticated, "no")
		failsWith(t, errorOf(wait()), ErrBadToken)
	}
}

func TestCloseWaitsForCallsInFlight(t *testing.T) {
	sidecar := startSidecar(t)
	client := sidecar.client(Config{})
	run := client.Execution("run")
	wait := setLater(t.Context(), run.Scope("row"), 1)
	stream := sidecar.accept()
	call := stream.call()
	closed := later(func() (any, error) { return nil, client.Close() })
	stream.reply(stored(call, "newest"))
	must(wait())
	must(closed())
	equal(t, run.StateToken(), "newest")
	failsWith(t, errorOf(run.Set(t.Context(), "x", 1)), ErrClosed)
}

func TestTraceContextAndDeadlineTravelWithTheCall(t *testing.T) {
	sidecar := startSidecar(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{15: 1}, SpanID: trace.SpanID{7: 2}, TraceFlags: trace.FlagsSampled, TraceState: must(trace.ParseTraceState("a=b")),
	}))
	wait := setLater(ctx, sidecar.client(Config{}).Execution("run"), 1)
	stream := sidecar.accept()
	call := stream.call()
	equal(t, call.GetTraceparent(), "00-00000000000000000000000000000001-0000000000000002-01")
	equal(t, call.GetTracestate(), "a=b")
	equal(t, time.Duration(call.GetTimeoutMs())*time.Millisecond > time.Minute, true)
	stream.reply(stored(call, ""))
	must(wait())
}
