// Following the lifecycle events of all executions.

package runvars

import (
	"context"
	"iter"
	"sync/atomic"

	pb "runvars.example/client/gen/runvars/v1"
)

// FeedQuery says where a feed starts. Its zero value means from now.
type FeedQuery struct {
	// Cursor is from an earlier event or [Feed.Cursor]. It gives all that came after it, or
	// [ErrHistoryTrimmed] if some of that is gone.
	Cursor string
	// FromOldest starts at the oldest event that is kept, if there is no cursor.
	FromOldest bool
}

// Feed is an open subscription to the lifecycle events of all the namespace's executions.
type Feed struct {
	replies *subscription[*pb.WatchAllResponse]
	events  []*pb.FeedEvent
	// afterReply is the last reply's cursor, which is ahead of cursor while there are unread events.
	afterReply string
	cursor     atomic.Value
}

// WatchAll subscribes to the namespace's feed. Every event that is recorded after it returns will be seen.
//
// Opening takes at most the client's timeout. The feed then lasts until the context ends or it is
// closed. At the context's deadline it fails with [ErrDeadlineExceeded].
func (c *Client) WatchAll(ctx context.Context, query FeedQuery) (*Feed, error) {
	feed := &Feed{afterReply: query.Cursor}
	feed.cursor.Store(query.Cursor)
	request := func() *pb.WatchAllRequest {
		return &pb.WatchAllRequest{Cursor: feed.afterReply, FromOldest: query.FromOldest && feed.afterReply == ""}
	}
	feed.replies = &subscription[*pb.WatchAllResponse]{
		client: c,
		open: func(ctx context.Context, service pb.VariableServiceClient) (replyStream[*pb.WatchAllResponse], error) {
			return service.WatchAll(ctx, request())
		},
		advance: func(reply *pb.WatchAllResponse) {
			if feed.afterReply = reply.GetCursor(); len(reply.GetEvents()) == 0 {
				feed.cursor.Store(feed.afterReply)
			}
		},
		endless: true,
	}
	first, err := feed.replies.start(traced(ctx), request())
	if err != nil {
		return nil, err
	}
	feed.events = first.GetEvents()
	return feed, nil
}

// Events gives the events once and with no gap, across lost connections and restarts. Those of one
// execution are in order. It ends after an error, which is [ErrHistoryTrimmed] if the reader fell
// behind, or when the feed is closed. A loop that stops early leaves the feed open, and the next loop
// goes on from there. Only one may run at a time.
func (f *Feed) Events() iter.Seq2[*pb.FeedEvent, error] {
	return func(yield func(*pb.FeedEvent, error) bool) {
		for event, err := range eventsOf(f.replies, &f.events) {
			if len(f.events) > 0 {
				f.cursor.Store(event.GetCursor())
			} else {
				f.cursor.Store(f.afterReply)
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// Cursor is where a later feed goes on from, just after the events that have been handed out. Any
// goroutine may call it.
func (f *Feed) Cursor() string {
	return f.cursor.Load().(string)
}

// Close ends the feed. Any goroutine may call it, and more than once.
func (f *Feed) Close() {
	f.replies.close()
}
