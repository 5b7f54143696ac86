// Copying an execution to another id.

package runvars

import (
	"context"
	"crypto/rand"
	"time"

	pb "runvars.example/client/gen/runvars/v1"
)

// ForkOptions says which moment to copy. With neither AtRevision nor BeforeNode it is the present, or
// for a completed run the moment before it completed.
type ForkOptions struct {
	// AtRevision copies the execution as it was at this revision.
	AtRevision *uint64
	// BeforeNode copies it as it was just before this node's first event.
	BeforeNode string
	// Labels are set on the new execution, over those that it takes from this one.
	Labels   Labels
	Progress Progress
}

// Fork makes a new execution with the variables, input, receipts and history that this one had, and
// returns a handle on it. It appears whole or not at all, and only once across lost connections and
// restarts. An id that is in use gets [ErrExecutionExists], and the handle must have no scope.
//
// A deadline on the context bounds all of it. With none, the client's timeout bounds only the time
// without progress. If it gives up when the fork may have been made, it fails with [ErrOutcomeUnknown].
func (e *Execution) Fork(ctx context.Context, newID string, options ForkOptions) (*Execution, error) {
	request, err := e.forkRequest(newID, options)
	if err != nil {
		return nil, err
	}
	timeout := e.client.connection.config.Timeout
	if deadline, bounded := ctx.Deadline(); bounded {
		timeout = time.Until(deadline)
	}
	t := e.client.newTransfer(ctx, timeout)
	defer t.close()

	var reply *pb.ForkResponse
	furthest := int64(-1)
	err = t.run(func(ctx context.Context, service pb.VariableServiceClient) error {
		replies, err := service.Fork(ctx, request)
		if err != nil {
			return err
		}
		t.mayApply = true
		for reply.GetExecution() == nil {
			if reply, err = replies.Recv(); err != nil {
				return err
			}
			t.outage = nil
			if copied := int64(reply.GetCopiedBytes()); copied > furthest {
				furthest = copied
				t.progressed()
			}
			t.report(options.Progress, reply.GetCopiedBytes(), reply.GetExpectedBytes())
		}
		_, _ = replies.Recv() // Lets the stream end by itself, so that the sidecar does not count it as cancelled.
		return nil
	})
	if err != nil {
		return nil, err
	}
	return e.client.adopt(newID, reply.GetStateToken()), nil
}

func (e *Execution) forkRequest(newID string, options ForkOptions) (*pb.ForkRequest, error) {
	from := e.context()
	from.StateToken = e.StateToken()
	from.RememberedToken = unlessEqual(e.client.tokens.get(e.id), from.StateToken)
	request := &pb.ForkRequest{Context: from, NewExecution: newID, Labels: options.Labels, RequestId: rand.Text()}
	switch {
	case options.AtRevision != nil && options.BeforeNode != "":
		return nil, failure(ErrInvalidRequest, nil, "a fork takes AtRevision or BeforeNode, not both")
	case options.AtRevision != nil:
		request.Moment = &pb.ForkRequest_AtRevision{AtRevision: *options.AtRevision}
	case options.BeforeNode != "":
		request.Moment = &pb.ForkRequest_BeforeNode{BeforeNode: options.BeforeNode}
	}
	return request, checkEncoding(request)
}
