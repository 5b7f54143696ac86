// Recording what happens to an execution as a whole.

package runvars

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "runvars.example/client/gen/runvars/v1"
)

// LifecycleOption is a [CallOption], or one of Labels, Workflow, WorkflowInput, MustBeNew, IfState, TTL and KeepHistory.
type LifecycleOption interface {
	applyToEvent(*pb.RecordLifecycleRequest) error
}

func (o CallOption) applyToEvent(request *pb.RecordLifecycleRequest) error { return o(request.Context) }

type eventOption func(*pb.RecordLifecycleRequest) error

func (o eventOption) applyToEvent(request *pb.RecordLifecycleRequest) error { return o(request) }

// Labels are names and values by which an execution can be found, such as Labels{"order": "8841"}.
// As an option they are set on the execution. Its other labels stay, and an empty value removes one.
type Labels map[string]string

func (l Labels) applyToEvent(request *pb.RecordLifecycleRequest) error {
	if request.Labels == nil {
		request.Labels = map[string]string{}
	}
	maps.Copy(request.Labels, l)
	return nil
}

// Workflow names the workflow of an execution that starts.
func Workflow(name string) LifecycleOption {
	return eventOption(func(request *pb.RecordLifecycleRequest) error {
		request.Workflow = name
		return nil
	})
}

// WorkflowInput is the input of an execution that starts, which jq programs see as `$input`.
func WorkflowInput(value any) LifecycleOption {
	return eventOption(func(request *pb.RecordLifecycleRequest) (err error) {
		request.WorkflowInputJson, err = encode(value)
		return err
	})
}

// MustBeNew makes a start fail with [ErrExecutionExists] when the execution exists.
func MustBeNew() LifecycleOption {
	return eventOption(func(request *pb.RecordLifecycleRequest) error {
		request.MustBeNew = true
		return nil
	})
}

// IfState records the event only if the execution is in one of these states. Otherwise nothing
// changes, and the response has Skipped set. The execution must exist, and there must be a state.
func IfState(states ...pb.State) LifecycleOption {
	return eventOption(func(request *pb.RecordLifecycleRequest) error {
		if len(states) == 0 { // The sidecar would take that for no condition.
			return failure(ErrInvalidRequest, nil, "IfState names no state, so it could never hold; name one or leave it out")
		}
		request.IfState = states
		return nil
	})
}

// TTL is how long this execution lasts, from now on, when it is not used.
func TTL(lifetime time.Duration) LifecycleOption {
	return eventOption(func(request *pb.RecordLifecycleRequest) error {
		request.Ttl = durationpb.New(lifetime)
		return nil
	})
}

// KeepHistory is how long this execution's history stays after it completes.
func KeepHistory(duration time.Duration) LifecycleOption {
	return eventOption(func(request *pb.RecordLifecycleRequest) error {
		request.KeepHistory = durationpb.New(duration)
		return nil
	})
}

// Start records the workflow's name and input. On an existing execution it only fills in what is unset.
func (e *Execution) Start(ctx context.Context, options ...LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	return e.record(ctx, pb.Lifecycle_LIFECYCLE_STARTED, options)
}

// Pause marks the execution as paused. Everything stays for its lifetime.
func (e *Execution) Pause(ctx context.Context, options ...LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	return e.record(ctx, pb.Lifecycle_LIFECYCLE_PAUSED, options)
}

// Resume makes an existing execution run again.
func (e *Execution) Resume(ctx context.Context, options ...LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	return e.record(ctx, pb.Lifecycle_LIFECYCLE_RESUMED, options)
}

// Fail marks the execution as failed. Everything stays for its lifetime.
func (e *Execution) Fail(ctx context.Context, options ...LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	return e.record(ctx, pb.Lifecycle_LIFECYCLE_FAILED, options)
}

// Cancel marks the execution as cancelled. Everything stays for its lifetime.
func (e *Execution) Cancel(ctx context.Context, options ...LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	return e.record(ctx, pb.Lifecycle_LIFECYCLE_CANCELLED, options)
}

// Complete ends the execution and deletes its variables. It may be repeated. On a handle that has a
// scope it fails with [ErrInvalidRequest]; see [Execution.CloseScope].
func (e *Execution) Complete(ctx context.Context, options ...LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	return e.record(ctx, pb.Lifecycle_LIFECYCLE_COMPLETED, options)
}

func (e *Execution) record(ctx context.Context, event pb.Lifecycle, options []LifecycleOption) (*pb.RecordLifecycleResponse, error) {
	request := &pb.RecordLifecycleRequest{Context: e.context(), Lifecycle: event}
	for _, option := range options {
		if err := option.applyToEvent(request); err != nil {
			return nil, err
		}
	}
	request.Reason, request.Context.Reason = request.Context.Reason, "" // This request has its own field for it.
	return invoke(ctx, e, writes, request.GetContext(), &pb.Call{Request: &pb.Call_RecordLifecycle{RecordLifecycle: request}}, (*pb.Reply).GetRecordLifecycle)
}

// Run starts the execution with the options, or resumes it, calls work, and completes it if it is
// still running. One that was paused, failed or cancelled meanwhile keeps that state and its variables.
// The handle must have no scope. If work deletes the execution through it, nothing more is recorded.
//
// If work returns an error or panics, the execution is marked as failed instead, and the error or
// panic goes on to the caller. The reason is the error's type, since its text may hold values.
// If the context has been cancelled by then, it is marked as cancelled. The end is recorded even so.
func (e *Execution) Run(ctx context.Context, work func(context.Context) error, options ...LifecycleOption) (err error) {
	if len(e.scope) > 0 {
		return failure(ErrInvalidRequest, nil, "Run completes the whole execution, so it needs a handle with no scope, not one in %q", e.scope)
	}
	started, err := e.Start(ctx, options...)
	if err != nil {
		return err
	}
	// A replay shows the state at the first call, not the present one.
	if started.GetReplayed() || started.GetExecution().GetState() != pb.State_STATE_RUNNING {
		if _, err := e.Resume(ctx, IfState(pb.State_STATE_PAUSED, pb.State_STATE_FAILED, pb.State_STATE_CANCELLED)); err != nil {
			return err
		}
	}

	ending, failedWith := context.WithoutCancel(ctx), "panic"
	defer func() {
		if e.StateToken() == "" { // The work deleted the execution, so the id may be a newer run's.
			return
		}
		stop := e.Fail
		if errors.Is(ctx.Err(), context.Canceled) {
			stop = e.Cancel
		}
		if failedWith == "" {
			_, err = e.Complete(ending, IfState(pb.State_STATE_RUNNING))
		} else if _, unrecorded := stop(ending, Because(failedWith)); unrecorded != nil {
			err = errors.Join(err, unrecorded)
		}
	}()
	if err := work(ctx); err != nil {
		failedWith = fmt.Sprintf("%T", err)
		return err
	}
	failedWith = ""
	return nil
}
