// One call on the pipeline: its encoding, and what its caller is told when it fails.

package runvars

import (
	"container/list"
	"context"
	"math"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "runvars.example/client/gen/runvars/v1"
)

// maxCallBytes is gRPC's limit on a message, less room for the rest of a frame.
const maxCallBytes = 4<<20 - 64<<10

// longestResendMargin is the most time before its deadline in which a refused call is not sent again.
const longestResendMargin = 300 * time.Millisecond

// resendMargin is the end of the time until a deadline, in which a write might get no answer.
func resendMargin(deadline time.Time) time.Duration {
	return min(time.Until(deadline)/3, longestResendMargin)
}

// effect says what a call does, which decides how it is resent and how it fails.
type effect int

const (
	reads effect = iota
	writes
	// writesUnrepeatably is DeleteExecution, which takes the means of recognising a repeat with it.
	writesUnrepeatably
)

// call is one request on its way through the pipeline.
type call struct {
	execution string
	effect    effect
	// body is the encoded Call, without the fields that differ from one send to the next.
	body     []byte
	deadline time.Time
	// resendMargin is the end of its time, in which a resend might get no answer.
	resendMargin time.Duration
	// onReply, if set, sees the successful reply before any later one is delivered.
	onReply func(*pb.Reply)
	done    chan struct{}

	// The pipeline's lock guards the rest until done is closed.
	sequence  uint64
	lane      *lane         // Its execution's calls, or nil once it has finished.
	place     *list.Element // Its place among them.
	firstSent time.Time
	inReserve bool   // While it is on the stream, its cost is counted in the reserve.
	inDoubt   bool   // It is a write that may have been applied.
	refused   *Error // The last refusal that asked for a resend.
	reply     *pb.Reply
	err       error
}

// traceOf gives the context's span as W3C headers, which are empty if it has none.
func traceOf(ctx context.Context) (traceparent, tracestate string) {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return "", ""
	}
	return "00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-" + span.TraceFlags().String(), span.TraceState().String()
}

// traced adds the context's span to the headers of the streams that are opened with it.
func traced(ctx context.Context) context.Context {
	if traceparent, tracestate := traceOf(ctx); traceparent != "" {
		return metadata.AppendToOutgoingContext(ctx, "traceparent", traceparent, "tracestate", tracestate)
	}
	return ctx
}

// checkEncoding refuses a stream's request that gRPC would fail to send, which would look like a break.
func checkEncoding(request proto.Message) error {
	if _, err := proto.Marshal(request); err != nil {
		return unencodable(err)
	}
	return nil
}

func unencodable(cause error) *Error {
	return failure(ErrInvalidRequest, cause, "the request can't be encoded: %v", cause)
}

// encodeCall encodes a request on its caller's goroutine, so that a bad one fails alone.
func encodeCall(ctx context.Context, request *pb.Call) ([]byte, error) {
	request.Traceparent, request.Tracestate = traceOf(ctx)
	body, err := proto.Marshal(request)
	if err != nil {
		return nil, unencodable(err)
	}
	if len(body) > maxCallBytes {
		tooLarge := failure(ErrLimitExceeded, nil,
			"the request is %d bytes, over the %d that a gRPC message holds; split it or store a reference", len(body), maxCallBytes)
		tooLarge.Metadata = map[string]string{"limit": strconv.Itoa(maxCallBytes), "size": strconv.Itoa(len(body))}
		return nil, tooLarge
	}
	return body, nil
}

// appendTo adds the call to an encoded PipelineRequest. The numbers are those of pipeline.proto.
func (c *call) appendTo(frame []byte, now time.Time) []byte {
	if c.firstSent.IsZero() {
		c.firstSent = now
	}
	var space [48]byte
	head := appendNumber(space[:0], 1, c.sequence)
	head = appendNumber(head, 2, c.lane.lowestUnanswered())
	if c.inDoubt {
		head = appendNumber(head, 3, milliseconds(now.Sub(c.firstSent)))
	}
	head = appendNumber(head, 4, milliseconds(c.deadline.Sub(now)))

	frame = protowire.AppendTag(frame, 2, protowire.BytesType)
	frame = protowire.AppendVarint(frame, uint64(len(head)+len(c.body)))
	return append(append(frame, head...), c.body...)
}

func appendNumber(message []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, field, protowire.VarintType), value)
}

// milliseconds fits a duration into a field in which 0 means none.
func milliseconds(duration time.Duration) uint64 {
	return uint64(min(max(duration.Milliseconds(), 1), math.MaxUint32))
}

// doubt records that the sidecar may have applied the call, which matters only if it writes.
func (c *call) doubt() {
	c.inDoubt = c.effect != reads
}

func (c *call) mayBeResent() bool {
	return !c.inDoubt || c.effect != writesUnrepeatably
}

// isTooLate tells whether sending the call now would risk turning a sure failure into doubt.
func (c *call) isTooLate(now time.Time) bool {
	left := c.deadline.Sub(now)
	return left <= 0 || left <= c.resendMargin && !c.inDoubt && c.obstacle() != nil
}

// obstacle is the call's last refusal, or else the one behind which it waits, or nil.
func (c *call) obstacle() *Error {
	if c.refused != nil || c.lane == nil || c.lane.obstacle == nil {
		return c.refused
	}
	shared := *c.lane.obstacle
	if shared.Reason == ErrOutcomeUnknown { // That doubt is about another call.
		shared.Reason, shared.Message = ErrStoreUnavailable, "nothing was applied: "+shared.brief
	}
	return &shared
}

// failedBy is the error of a call that can't go on because of cause.
func (c *call) failedBy(cause error) error {
	if !c.inDoubt {
		return cause
	}
	return unknownOutcome(cause)
}

// expired is the error of a call whose time ran out. outage is why no stream is open, if none is.
func (c *call) expired(outage *Error) error {
	why := Error{Reason: ErrDeadlineExceeded, Message: "the call's time ran out"}
	if obstacle := c.obstacle(); obstacle != nil {
		why = *obstacle
	} else if outage != nil && (c.firstSent.IsZero() || c.inDoubt) {
		why = *outage
		why.Reason = ErrStoreUnavailable // Whatever ended the last stream.
	}
	why.cause = context.DeadlineExceeded
	return c.failedBy(&why)
}
