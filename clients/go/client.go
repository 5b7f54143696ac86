// The client, and the calls that belong to no execution.

package runvars

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "runvars.example/client/gen/runvars/v1"
)

// Client is a connection to a sidecar. It is safe for concurrent use, and one is enough for a process.
type Client struct {
	connection *connection
	pipeline   *pipeline
	tokens     *tokenMemory
	turns      *turns
	close      func() error
}

// NewClient checks the configuration. The client connects when it is first used.
func NewClient(config Config) (*Client, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, fmt.Errorf("runvars: %w", err)
	}
	connection, err := newConnection(config)
	if err != nil {
		return nil, fmt.Errorf("runvars: %w", err)
	}
	return &Client{connection, newPipeline(connection), newTokenMemory(), newTurns(), sync.OnceValue(connection.close)}, nil
}

// Close waits for the calls in flight and ends all watches, waits, forks, exports and imports.
// Later calls fail with [ErrClosed].
func (c *Client) Close() error {
	c.pipeline.close()
	return c.close()
}

// untilClosed gives a context that also ends, with [ErrClosed], when the client is closed.
func (c *Client) untilClosed(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(ctx)
	forget := context.AfterFunc(c.pipeline.lifetime, func() { end(ErrClosed) })
	context.AfterFunc(ctx, func() { forget() })
	return ctx, end
}

// Execution gives a handle on one run of a workflow. It makes no call. If Redis has lost state that
// this client saw lately under the id, through any handle, calls fail with [ErrStateLost].
func (c *Client) Execution(id string) *Execution {
	return c.ExecutionFrom(id, "")
}

// ExecutionFrom is [Client.Execution] with the state token of an earlier step. If Redis no longer
// has that state, calls fail with [ErrStateLost].
func (c *Client) ExecutionFrom(id, token string) *Execution {
	execution := &Execution{client: c, id: id, token: new(stateToken)}
	execution.token.set(token)
	return execution
}

// adopt gives a handle on an execution that has just been made, and forgets any earlier run under its id.
func (c *Client) adopt(id, token string) *Execution {
	c.tokens.forget(id)
	c.tokens.follow(id, "", token)
	return c.ExecutionFrom(id, token)
}

// ExecutionQuery selects executions. One must match each field that is set.
type ExecutionQuery struct {
	State        pb.State
	Workflow     string
	ChangedSince time.Time
	// Labels matches executions that have all of these. It is a pointer so that queries can be compared.
	Labels *Labels
}

// Executions lists the namespace's executions, each once and newest first: by when each was created or,
// once it has ended, by when it ended. It fetches pages as they are needed, and ends after an error.
func (c *Client) Executions(ctx context.Context, query ExecutionQuery) iter.Seq2[*pb.Execution, error] {
	return func(yield func(*pb.Execution, error) bool) {
		request := &pb.ListExecutionsRequest{State: query.State, Workflow: query.Workflow}
		if !query.ChangedSince.IsZero() {
			request.ChangedSince = timestamppb.New(query.ChangedSince)
		}
		if query.Labels != nil {
			request.Labels = *query.Labels
		}
		seen := map[string]bool{}
		for {
			reply, err := c.pipeline.do(ctx, &call{}, &pb.Call{Request: &pb.Call_ListExecutions{ListExecutions: request}})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, execution := range reply.GetListExecutions().GetExecutions() {
				if !seen[execution.GetId()] && !yield(execution, nil) {
					return
				}
				seen[execution.GetId()] = true
			}
			if request.PageToken = reply.GetListExecutions().GetNextPageToken(); request.PageToken == "" {
				return
			}
		}
	}
}

// CheckGraph tells whether a pipeline's sources may be dispatched in parallel.
func (c *Client) CheckGraph(ctx context.Context, nodes []*pb.GraphNode, edges []*pb.GraphEdge) (*pb.CheckGraphResponse, error) {
	request := &pb.CheckGraphRequest{Nodes: nodes, Edges: edges}
	reply, err := c.pipeline.do(ctx, &call{}, &pb.Call{Request: &pb.Call_CheckGraph{CheckGraph: request}})
	return reply.GetCheckGraph(), err
}

// Diagnose checks the sidecar, Redis and the collector.
func (c *Client) Diagnose(ctx context.Context) ([]*pb.Finding, error) {
	reply, err := c.pipeline.do(ctx, &call{}, &pb.Call{Request: &pb.Call_Diagnose{Diagnose: &pb.DiagnoseRequest{}}})
	return reply.GetDiagnose().GetFindings(), err
}
