// Waiting for an expression to be true.

package runvars

import (
	"context"
	"errors"
	"io"

	pb "runvars.example/client/gen/runvars/v1"
)

// WaitResult is the moment at which an expression was true.
type WaitResult struct {
	// Value is what the expression gave.
	Value RawJSON
	// Revision is the revision at which it did. [AtRevision] reads the variables as they were then.
	Revision uint64
}

// WaitUntil returns once an expression such as "vars.arrived >= 3" is true, even if only for one
// revision. It goes on across lost connections and restarts, and holds up no other call.
//
// The client's timeout bounds only the first answer. The wait then lasts until the context's
// deadline, if there is one, and fails with [ErrDeadlineExceeded]. If the execution ends first, it
// fails with [ErrExecutionCompleted] or [ErrExecutionExpired].
func (e *Execution) WaitUntil(ctx context.Context, expression string, options ...CallOption) (WaitResult, error) {
	from, err := e.contextWith(options)
	if err != nil {
		return WaitResult{}, err
	}
	request := &pb.WaitUntilRequest{Context: from, Expression: expression}
	replies := subscribeTo(e, nil, func(ctx context.Context, service pb.VariableServiceClient, at position) (replyStream[*pb.WaitUntilResponse], error) {
		request.AfterRevision, from.StateToken, from.RememberedToken = at.afterRevision, at.stateToken, at.rememberedToken
		return service.WaitUntil(ctx, request)
	})
	reply, err := replies.start(traced(ctx), request)
	for err == nil && !reply.GetMet() {
		reply, err = replies.receive()
	}
	if errors.Is(err, io.EOF) {
		return WaitResult{}, failure(ErrStoreUnavailable, nil, "the sidecar ended the wait without an answer")
	} else if err != nil {
		return WaitResult{}, err
	}
	replies.close()
	return WaitResult{RawJSON(reply.GetValueJson()), reply.GetRevision()}, nil
}
