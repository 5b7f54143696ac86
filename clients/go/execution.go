// The handle on one execution, and the context and tokens that its calls carry.

package runvars

import (
	"context"
	"slices"

	pb "runvars.example/client/gen/runvars/v1"
)

// Execution is a handle on one run of a workflow, in one scope and as one node. It is cheap to make
// and safe for concurrent use. Handles that are derived from it share its state token.
type Execution struct {
	client *Client
	id     string
	scope  []string
	node   string
	token  *stateToken
}

// ID is the execution's id.
func (e *Execution) ID() string {
	return e.id
}

// StateToken stands for the state that this handle has seen. Pass it to [Client.ExecutionFrom] in a later step.
func (e *Execution) StateToken() string {
	return e.token.get()
}

// Scope gives a handle on a scope below this one's, such as Scope("rows", "17").
func (e *Execution) Scope(segments ...string) *Execution {
	derived := *e
	derived.scope = slices.Concat(e.scope, segments)
	return &derived
}

// Node gives a handle whose calls come from the named workflow step.
func (e *Execution) Node(name string) *Execution {
	derived := *e
	derived.node = name
	return &derived
}

// CloseScope deletes all that this handle's scope and those below it hold.
func (e *Execution) CloseScope(ctx context.Context, options ...CallOption) (*pb.CloseScopeResponse, error) {
	from, err := e.contextWith(options)
	if err != nil {
		return nil, err
	}
	request := &pb.Call_CloseScope{CloseScope: &pb.CloseScopeRequest{Context: from}}
	return invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetCloseScope)
}

// Describe returns the execution's state, revision, sizes, labels and origin without renewing its lifetime.
func (e *Execution) Describe(ctx context.Context) (*pb.Execution, error) {
	response, err := e.describe(ctx, false)
	return response.GetExecution(), err
}

// Description is an execution with its workflow's input.
type Description struct {
	*pb.Execution

	// Input is empty if none is kept.
	Input RawJSON
	// InputMasked tells that the input is secret, and Input is only the string "[secret]".
	InputMasked bool
}

// DescribeWithInput is [Execution.Describe] with the workflow's input.
func (e *Execution) DescribeWithInput(ctx context.Context) (Description, error) {
	response, err := e.describe(ctx, true)
	return Description{response.GetExecution(), RawJSON(response.GetWorkflowInputJson()), response.GetInputMasked()}, err
}

func (e *Execution) describe(ctx context.Context, withInput bool) (*pb.GetExecutionResponse, error) {
	request := &pb.Call_GetExecution{GetExecution: &pb.GetExecutionRequest{Execution: e.id, WithInput: withInput}}
	reply, err := e.client.pipeline.do(ctx, &call{execution: e.id}, &pb.Call{Request: request})
	return reply.GetGetExecution(), err
}

// DeleteExecution removes the execution with its history and marker, which frees the id. It fails
// with [ErrStateLost] if a newer run than this handle's has taken the id, and with [ErrInvalidRequest]
// on a handle that has a scope. If its reply is lost it is not sent again, and fails with [ErrOutcomeUnknown].
func (e *Execution) DeleteExecution(ctx context.Context) (existed bool, err error) {
	request := &pb.Call_DeleteExecution{
		DeleteExecution: &pb.DeleteExecutionRequest{Execution: e.id, StateToken: e.token.get(), Scope: e.scope},
	}
	deletion := &call{execution: e.id, effect: writesUnrepeatably, onReply: func(*pb.Reply) {
		e.token.set("")
		e.client.tokens.forget(e.id)
	}}
	reply, err := e.client.pipeline.do(ctx, deletion, &pb.Call{Request: request})
	return reply.GetDeleteExecution().GetExisted(), err
}

func (e *Execution) context() *pb.CallContext {
	return &pb.CallContext{
		Execution: e.id,
		Scope:     e.scope,
		Node:      e.node,
		Caller:    e.client.connection.config.Caller,
	}
}

func (e *Execution) contextWith(options []CallOption) (*pb.CallContext, error) {
	from := e.context()
	for _, option := range options {
		if err := option(from); err != nil {
			return nil, err
		}
	}
	return from, nil
}

// invoke makes a call on an execution. It puts the handle's and the client's tokens in from, which is
// the request's context, and has both follow that of the response.
func invoke[Response interface{ GetStateToken() string }](
	ctx context.Context, e *Execution, effect effect, from *pb.CallContext, request *pb.Call, response func(*pb.Reply) Response,
) (Response, error) {
	carried, remembered := e.token.get(), e.client.tokens.get(e.id)
	from.StateToken, from.RememberedToken = carried, unlessEqual(remembered, carried)
	peeks := request.GetRead().GetPeek() || request.GetEvaluate().GetPeek()
	keepToken := func(reply *pb.Reply) {
		replied := response(reply).GetStateToken()
		e.token.follow(carried, replied)
		if !peeks { // A peek may show a write that no replica has yet.
			e.client.tokens.follow(e.id, remembered, replied)
		}
	}
	reply, err := e.client.pipeline.do(ctx, &call{execution: e.id, effect: effect, onReply: keepToken}, request)
	return response(reply), err
}
