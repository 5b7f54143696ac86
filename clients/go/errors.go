// The errors that calls return, and how refusals and broken streams become them.

package runvars

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "runvars.example/client/gen/runvars/v1"
)

const reasonPrefix = "ERROR_REASON_"

// ErrClosed is the error of a call on a client that has been closed.
var ErrClosed = errors.New("runvars: the client is closed")

// Reason is why a call failed. Test for one with errors.Is(err, runvars.ErrTypeMismatch).
type Reason pb.ErrorReason

// Error gives the reason's name, such as TYPE_MISMATCH.
func (r Reason) Error() string {
	return strings.TrimPrefix(pb.ErrorReason(r).String(), reasonPrefix)
}

// Error is a call that failed. It changed nothing unless its reason is [ErrOutcomeUnknown].
type Error struct {
	Reason Reason
	// Message says what happened and what to do.
	Message string
	// Metadata has details for programs, such as the limit and size with [ErrLimitExceeded].
	Metadata map[string]string

	cause error
	// brief is what the sidecar said is in the way, without its message's claims about one attempt.
	brief string
}

func (e *Error) Error() string {
	return fmt.Sprintf("runvars: %v: %s", e.Reason, e.Message)
}

// Is reports whether target is this error's reason.
func (e *Error) Is(target error) bool {
	return target == error(e.Reason)
}

// Unwrap gives what led to the error on this side, such as context.DeadlineExceeded, or nil.
func (e *Error) Unwrap() error {
	return e.cause
}

func failure(reason Reason, cause error, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...), cause: cause}
}

func refusal(refused *pb.Error) *Error {
	reason, metadata := Reason(refused.GetReason()), refused.GetMetadata()
	return &Error{Reason: reason, Message: refused.GetMessage(), Metadata: metadata, brief: cmp.Or(metadata["cause"], reason.Error())}
}

// unknownOutcome is the error of a write that may have been applied, and can't go on because of cause.
func unknownOutcome(cause error) *Error {
	why := cause.Error()
	if own, ok := errors.AsType[*Error](cause); ok {
		// The cause's own reason would tell errors.Is that nothing was applied.
		why, cause = cmp.Or(own.brief, own.Message), own.cause
	}
	unknown := failure(ErrOutcomeUnknown, cause, "the write may or may not have been applied: %s", why)
	unknown.Metadata = map[string]string{"cause": why}
	return unknown
}

// streamRefusal is the reason with which the sidecar itself ended a stream, or nil.
func streamRefusal(err error) *Error {
	ended := status.Convert(err)
	for _, detail := range ended.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == "runvars" {
			reason := Reason(pb.ErrorReason_value[reasonPrefix+info.GetReason()])
			return &Error{Reason: reason, Message: ended.Message(), Metadata: info.GetMetadata(), brief: info.GetMetadata()["cause"]}
		}
	}
	return nil
}

// streamFailure explains why a stream ended, and tells whether opening another may help.
func streamFailure(err error, address string) (why *Error, passing bool) {
	if own, ok := errors.AsType[*Error](err); ok {
		return own, false
	}
	if why := streamRefusal(err); why != nil {
		return why, why.Reason == ErrStoreUnavailable || why.Reason == ErrOverloaded
	}
	ended := status.Convert(err)
	switch ended.Code() {
	case codes.Unauthenticated:
		return failure(ErrBadToken, nil, "%s", ended.Message()), false
	case codes.Unimplemented:
		return unreachable(address, "what answers there is not a sidecar, or is too old for this call: "+ended.Message()), false
	case codes.ResourceExhausted:
		return failure(ErrOverloaded, nil, "%s", ended.Message()), true
	default:
		return unreachable(address, ended.Message()), true
	}
}

func unreachable(address, detail string) *Error {
	return failure(ErrStoreUnavailable, nil, "can't reach the sidecar at %s: %s", address, detail)
}
