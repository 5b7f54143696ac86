// Following one execution's events as they happen.

package runvars

import (
	"context"
	"errors"
	"io"
	"iter"

	pb "runvars.example/client/gen/runvars/v1"
)

// Watch is an open subscription to an execution's events.
type Watch struct {
	replies *subscription[*pb.WatchResponse]
	events  []*pb.Event
}

// Watch subscribes to the events after query.AfterRevision, or else from now. The execution need not
// exist yet. Every change that is made after Watch returns will be seen.
//
// Opening takes at most the client's timeout. The watch then lasts until the execution or the
// context ends, or until it is closed. At the context's deadline it fails with [ErrDeadlineExceeded].
func (e *Execution) Watch(ctx context.Context, query EventQuery) (*Watch, error) {
	request := &pb.WatchRequest{Execution: e.id, Filter: query.filter()}
	replies := subscribeTo(e, query.AfterRevision, func(ctx context.Context, service pb.VariableServiceClient, at position) (replyStream[*pb.WatchResponse], error) {
		request.AfterRevision, request.StateToken, request.RememberedToken = at.afterRevision, at.stateToken, at.rememberedToken
		return service.Watch(ctx, request)
	})
	first, err := replies.start(ctx, request)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &Watch{replies, first.GetEvents()}, nil
}

// Events gives the events in order, once and with no gap, across lost connections and restarts. It
// ends after COMPLETED or EXPIRED, after an error, or when the watch is closed. A loop that stops
// early leaves the watch open, and the next loop goes on from there. Only one may run at a time.
func (w *Watch) Events() iter.Seq2[*pb.Event, error] {
	return eventsOf(w.replies, &w.events)
}

// eventsOf hands out the unread events, and refills them from each further reply.
func eventsOf[Event any, Reply interface{ GetEvents() []*Event }](replies *subscription[Reply], unread *[]*Event) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		for {
			for len(*unread) > 0 && !replies.isClosed() {
				event := (*unread)[0]
				*unread = (*unread)[1:]
				if !yield(event, nil) {
					return
				}
			}
			reply, err := replies.receive()
			if err != nil {
				if !errors.Is(err, io.EOF) && !errors.Is(err, errUnsubscribed) {
					yield(nil, err)
				}
				return
			}
			*unread = reply.GetEvents()
		}
	}
}

// Close ends the watch. Any goroutine may call it, and more than once.
func (w *Watch) Close() {
	w.replies.close()
}
