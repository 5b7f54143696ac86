package runvars

import (
	"context"
	"testing"

	pb "runvars.example/client/gen/runvars/v1"
)

func TestRunSucceedsWhenItsWorkHasDeletedTheExecution(t *testing.T) {
	for reason, succeeds := range map[Reason]bool{ErrExecutionNotFound: true, ErrStateLost: false} {
		sidecar := startSidecar(t)
		run := sidecar.client(Config{}).Execution("run")
		wait := later(func() (any, error) { return nil, run.Run(t.Context(), func(context.Context) error { return nil }) })
		stream := sidecar.accept()
		started := &pb.RecordLifecycleResponse{Execution: &pb.Execution{State: pb.State_STATE_RUNNING}}
		stream.reply(&pb.Reply{Sequence: stream.call().GetSequence(), Outcome: &pb.Reply_RecordLifecycle{RecordLifecycle: started}})
		completion := stream.call()
		stream.reply(refused(completion, reason, false))
		equal(t, errorOf(wait()) == nil, succeeds)
		equal(t, [1]pb.State(completion.GetRecordLifecycle().GetIfState()), [1]pb.State{pb.State_STATE_RUNNING})
	}
}

func TestRunRefusesAScopeBeforeItRecordsAnything(t *testing.T) {
	sidecar := startSidecar(t)
	failsWith(t, sidecar.client(Config{}).Execution("run").Scope("sub").Run(t.Context(), nil), ErrInvalidRequest)
	equal(t, len(sidecar.streams), 0)
}
