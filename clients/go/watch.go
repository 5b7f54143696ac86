package runvars

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	pb "runvars.example/client/gen/runvars/v1"
)

var errWatchClosed = errors.New("runvars: the watch is closed")

// Watch is an open subscription to an execution's events.
type Watch struct {
	connection *connection
	tokens     *tokenMemory
	ctx        context.Context
	end        context.CancelCauseFunc
	// request always resumes after the last reply.
	request *pb.WatchRequest
	stream  pb.VariableService_WatchClient
	events  []*pb.Event
	// outage is why the last stream ended.
	outage *Error
}

// Watch subscribes to the events after query.AfterRevision, or else from now. The execution need not
// exist yet. Every change that is made after Watch returns will be seen.
//
// Opening takes at most the client's timeout. The watch then lasts until the execution or the
// context ends, or until it is closed.
func (e *Execution) Watch(ctx context.Context, query EventQuery) (*Watch, error) {
	w := &Watch{
		connection: e.client.connection,
		tokens:     e.client.tokens,
		request:    &pb.WatchRequest{Execution: e.id, AfterRevision: query.AfterRevision, Filter: query.filter(), StateToken: e.StateToken()},
		outage:     unreachable(e.client.connection.config.Address, "it has not answered"),
	}
	if _, err := proto.Marshal(w.request); err != nil {
		return nil, failure(ErrInvalidRequest, err, "the request can't be encoded: %v", err)
	}
	w.ctx, w.end = context.WithCancelCause(ctx)
	forget := context.AfterFunc(e.client.pipeline.lifetime, func() { w.end(ErrClosed) })
	context.AfterFunc(w.ctx, func() { forget() })

	opening := time.AfterFunc(w.connection.config.Timeout, func() { w.end(context.DeadlineExceeded) })
	defer opening.Stop()
	err := w.receive()
	if err == nil || errors.Is(err, io.EOF) {
		return w, nil
	}
	w.Close()
	if errors.Is(err, context.DeadlineExceeded) {
		w.outage.cause = err
		return nil, w.outage
	}
	return nil, err
}

// Events gives the events in order, once and with no gap, across lost connections and restarts. It
// ends after COMPLETED or EXPIRED, after an error, or when the watch is closed. A loop that stops
// early leaves the watch open, and the next loop goes on from there. Only one may run at a time.
func (w *Watch) Events() iter.Seq2[*pb.Event, error] {
	return func(yield func(*pb.Event, error) bool) {
		for {
			for len(w.events) > 0 {
				event := w.events[0]
				w.events = w.events[1:]
				if !yield(event, nil) {
					return
				}
			}
			if err := w.receive(); err != nil {
				w.Close()
				if !errors.Is(err, io.EOF) && !errors.Is(err, errWatchClosed) {
					yield(nil, err)
				}
				return
			}
		}
	}
}

// Close ends the watch. Any goroutine may call it, and more than once.
func (w *Watch) Close() {
	w.end(errWatchClosed)
}

// receive takes the next reply, on a new stream if need be. io.EOF means that the execution has ended.
func (w *Watch) receive() error {
	var delay backoff
	for w.ctx.Err() == nil {
		reply, err := w.next()
		if err == nil {
			w.events = reply.GetEvents()
			w.request.AfterRevision = new(reply.GetRevision())
			if reply.GetStateToken() != "" {
				w.request.StateToken = reply.GetStateToken()
			}
			return nil
		}
		if errors.Is(err, io.EOF) {
			return err
		}
		if w.ctx.Err() != nil {
			break
		}
		why, passing := streamFailure(err, w.connection.config.Address)
		if !passing {
			return why
		}
		w.stream, w.outage = nil, why
		delay.sleep(w.ctx)
	}
	return context.Cause(w.ctx)
}

func (w *Watch) next() (*pb.WatchResponse, error) {
	if w.stream == nil {
		ctx, err := w.connection.authorized(w.ctx)
		if err != nil {
			return nil, err
		}
		w.request.RememberedToken = unlessEqual(w.tokens.get(w.request.GetExecution()), w.request.GetStateToken())
		if w.stream, err = pb.NewVariableServiceClient(w.connection.watches).Watch(ctx, w.request); errors.Is(err, io.EOF) {
			// On sending, this means that the stream broke, not that it is complete.
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return w.stream.Recv()
}
