// Evaluating templates, expressions and tasks.

package runvars

import (
	"cmp"
	"context"

	pb "runvars.example/client/gen/runvars/v1"
)

// EvaluateOption is a [CallOption], or [Peek].
type EvaluateOption interface {
	applyToEvaluation(*pb.EvaluateRequest) error
}

func (o CallOption) applyToEvaluation(request *pb.EvaluateRequest) error { return o(request.Context) }

// Evaluate computes a [Template], [Text], [Expression] or [Jq] on one snapshot, and stores nothing.
func (e *Execution) Evaluate(ctx context.Context, value any, options ...EvaluateOption) (RawJSON, error) {
	return evaluate(ctx, e, value, options)
}

func evaluate[Option EvaluateOption](ctx context.Context, e *Execution, value any, options []Option) (RawJSON, error) {
	operand, err := operandOf(value)
	if err != nil {
		return "", err
	}
	request := &pb.EvaluateRequest{Context: e.context(), Value: operand}
	for _, option := range options {
		if err := option.applyToEvaluation(request); err != nil {
			return "", err
		}
	}
	call := &pb.Call{Request: &pb.Call_Evaluate{Evaluate: request}}
	response, err := invoke(ctx, e, reads, request.GetContext(), call, (*pb.Reply).GetEvaluate)
	return RawJSON(response.GetValueJson()), err
}

// Render fills in the placeholders of a text, such as "{{ vars.processed }} done".
func (e *Execution) Render(ctx context.Context, text string, options ...CallOption) (string, error) {
	rendered, err := evaluate(ctx, e, Text(text), options)
	if err != nil {
		return "", err
	}
	return As[string](rendered)
}

// Task is a task of the Serverless Workflow DSL. In Set, OutputAs and ExportAs, each string that is
// wholly `${ ... }` is a jq program.
type Task struct {
	// Set makes this a set task. It must come out as an object of variables to write.
	Set any
	// Result is, without Set, the result of a task that the worker ran itself. It is not evaluated.
	Result any
	// OutputAs makes `$output`. The default is the task's result.
	OutputAs any
	// ExportAs replaces `$context`. The default leaves it unchanged.
	ExportAs any
	// Local writes the variables in the handle's own scope.
	Local bool
}

// TaskResult is what a task came to.
type TaskResult struct {
	// Result, Output and Context are the task's result, and `$output` and `$context` after it.
	Result, Output, Context RawJSON
	// Replayed tells whether this is the result of an earlier call with the same idempotency key.
	Replayed bool
	Revision uint64
	// Secret tells whether they may hold a secret. Give [Secret] to a call that you pass them to.
	Secret bool
}

// RunTask runs a task as one revision. It needs an [IdempotencyKey] that names this occurrence of
// the task, so that a replay returns the same UUIDs and times.
func (e *Execution) RunTask(ctx context.Context, task Task, options ...CallOption) (TaskResult, error) {
	request, err := task.request()
	if err != nil {
		return TaskResult{}, err
	}
	if request.Context, err = e.contextWith(options); err != nil {
		return TaskResult{}, err
	}
	response, err := invoke(ctx, e, writes, request.GetContext(), &pb.Call{Request: &pb.Call_RunTask{RunTask: request}}, (*pb.Reply).GetRunTask)
	// A large reply leaves out what it would repeat.
	output := cmp.Or(response.GetOutputJson(), response.GetResultJson())
	repeated := output
	if response.GetContextIsResult() {
		repeated = response.GetResultJson()
	}
	return TaskResult{
		Result:   RawJSON(response.GetResultJson()),
		Output:   RawJSON(output),
		Context:  RawJSON(cmp.Or(response.GetContextJson(), repeated)),
		Replayed: response.GetReplayed(),
		Revision: response.GetRevision(),
		Secret:   response.GetSecret(),
	}, err
}

func (t Task) request() (request *pb.RunTaskRequest, err error) {
	request = &pb.RunTaskRequest{Local: t.Local}
	if request.OutputAsJson, err = encodeOptional(t.OutputAs); err != nil {
		return nil, err
	}
	if request.ExportAsJson, err = encodeOptional(t.ExportAs); err != nil {
		return nil, err
	}
	if t.Set == nil {
		result, err := encode(t.Result)
		request.Task = &pb.RunTaskRequest_ResultJson{ResultJson: result}
		return request, err
	}
	if t.Result != nil {
		return nil, failure(ErrInvalidRequest, nil, "a task has Set or Result, not both")
	}
	set, err := encode(t.Set)
	request.Task = &pb.RunTaskRequest_SetJson{SetJson: set}
	return request, err
}
