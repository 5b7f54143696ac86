// Selecting events, and reading those that are kept.

package runvars

import (
	"context"
	"iter"

	pb "runvars.example/client/gen/runvars/v1"
)

// EventQuery selects events. One must match each field that is set.
type EventQuery struct {
	// AfterRevision gives only later events, or [ErrHistoryTrimmed] if some of them are gone.
	AfterRevision *uint64
	// Names matches events that change a variable with one of these names. A path, such as
	// "user.address", matches changes to that part, within it, or to something that holds it.
	Names []string
	// Scope matches events that were made from this scope or one below it, or that change or close
	// something there.
	Scope []string
	// Node matches events that this node made.
	Node string
	// Operations matches events with a change of one of these kinds. With Names, one change must
	// match both.
	Operations []pb.Operation
}

func (q EventQuery) filter() *pb.EventFilter {
	return &pb.EventFilter{Names: q.Names, Scope: q.Scope, Node: q.Node, Operations: q.Operations}
}

// HistoryOption narrows history in a way that a watch does not.
type HistoryOption func(*pb.GetHistoryRequest)

// BeforeRevision gives only earlier events.
func BeforeRevision(revision uint64) HistoryOption {
	return func(request *pb.GetHistoryRequest) { request.BeforeRevision = &revision }
}

// MaxChanges gives only each event's first changes, and counts the rest in its ChangesLeftOut. The query
// still sees them all. With 0 there is no limit.
func MaxChanges(most uint32) HistoryOption {
	return func(request *pb.GetHistoryRequest) { request.MaxChanges = most }
}

// History gives the events that are kept, oldest first. It fetches pages as they are needed, and
// ends after an error.
func (e *Execution) History(ctx context.Context, query EventQuery, options ...HistoryOption) iter.Seq2[*pb.Event, error] {
	return e.history(ctx, query, false, options)
}

// HistoryBackward is [Execution.History], newest first.
func (e *Execution) HistoryBackward(ctx context.Context, query EventQuery, options ...HistoryOption) iter.Seq2[*pb.Event, error] {
	return e.history(ctx, query, true, options)
}

func (e *Execution) history(ctx context.Context, query EventQuery, newestFirst bool, options []HistoryOption) iter.Seq2[*pb.Event, error] {
	return func(yield func(*pb.Event, error) bool) {
		request := &pb.GetHistoryRequest{
			Execution: e.id, AfterRevision: query.AfterRevision, Filter: query.filter(), NewestFirst: newestFirst,
		}
		for _, option := range options {
			option(request)
		}
		for {
			reply, err := e.client.pipeline.do(ctx, &call{execution: e.id}, &pb.Call{Request: &pb.Call_GetHistory{GetHistory: request}})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, event := range reply.GetGetHistory().GetEvents() {
				if !yield(event, nil) {
					return
				}
			}
			if request.PageToken = reply.GetGetHistory().GetNextPageToken(); request.PageToken == "" {
				return
			}
		}
	}
}
