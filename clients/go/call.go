package runvars

import (
	"container/list"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "runvars.example/client/gen/runvars/v1"
)

// maxCallBytes is gRPC's limit on a message, less room for the rest of a frame.
const maxCallBytes = 4<<20 - 64<<10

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
	// onReply, if set, sees the successful reply before any later one is delivered.
	onReply func(*pb.Reply)
	done    chan struct{}

	// The pipeline's lock guards the rest until done is closed.
	sequence   uint64
	queued     *list.Element // Its place among the calls that wait for their first send.
	unanswered *list.Element // Its place among its execution's calls, or nil once it has finished.
	firstSent  time.Time
	onStream   bool // It was sent on the stream that is open, and has no answer yet.
	inDoubt    bool // It is a write that may have been applied.
	refused    *Error
	backoff    backoff
	reply      *pb.Reply
	err        error
}

// encodeCall encodes a request on its caller's goroutine, so that a bad one fails alone.
func encodeCall(ctx context.Context, request *pb.Call) ([]byte, error) {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		request.Traceparent = "00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-" + span.TraceFlags().String()
		request.Tracestate = span.TraceState().String()
	}
	body, err := proto.Marshal(request)
	if err != nil {
		return nil, failure(ErrInvalidRequest, err, "the request can't be encoded: %v", err)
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
func (c *call) appendTo(frame []byte, lowestUnanswered uint64, now time.Time) []byte {
	var space [48]byte
	head := appendNumber(space[:0], 1, c.sequence)
	head = appendNumber(head, 2, lowestUnanswered)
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

// leaveStream records that no answer to the last send will be seen.
func (c *call) leaveStream() {
	c.inDoubt = c.inDoubt || c.onStream && c.effect != reads
	c.onStream = false
}

// failedBy is the error of a call that can't go on because of cause.
func (c *call) failedBy(cause error) error {
	if !c.inDoubt {
		return cause
	}
	why := cause.Error()
	if own, ok := errors.AsType[*Error](cause); ok {
		// The cause's own reason would tell errors.Is that nothing was applied.
		why, cause = own.Message, own.cause
	}
	return failure(ErrOutcomeUnknown, cause, "the write may or may not have been applied: %s", why)
}

// expired is the error of a call whose time ran out. outage is why no stream is open, if none is.
func (c *call) expired(outage *Error) error {
	why := Error{Reason: ErrDeadlineExceeded, Message: "the call's time ran out"}
	if c.refused != nil {
		why = *c.refused
	} else if outage != nil && c.firstSent.IsZero() {
		why = *outage
	}
	why.cause = context.DeadlineExceeded
	return c.failedBy(&why)
}
