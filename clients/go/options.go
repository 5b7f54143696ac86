// The options that calls and mutations share.

package runvars

import (
	pb "runvars.example/client/gen/runvars/v1"
)

// CallOption may be given to any call that takes options.
type CallOption func(*pb.CallContext) error

// IdempotencyKey makes a write safe to run again: the same request with the same scope, node and
// key returns the first result and changes nothing.
func IdempotencyKey(key string) CallOption {
	return func(from *pb.CallContext) error {
		from.IdempotencyKey = key
		return nil
	}
}

// Because says why a write is made or a lifecycle event is recorded, for people to read in history.
func Because(reason string) CallOption {
	return func(from *pb.CallContext) error {
		from.Reason = reason
		return nil
	}
}

// Secret makes each variable that the call writes secret until it is deleted. With [Execution.Start] or
// [Execution.Run], it is the workflow's input. Workers read a secret as usual, and observers get a mask.
func Secret() CallOption {
	return func(from *pb.CallContext) error {
		from.Secret = true
		return nil
	}
}

// FirstWins lets a repeat of the idempotency key carry other operands and data.
func FirstWins() CallOption {
	return func(from *pb.CallContext) error {
		from.FirstWins = true
		return nil
	}
}

// MustExist makes the call fail with [ErrExecutionNotFound] when the execution does not exist.
func MustExist() CallOption {
	return func(from *pb.CallContext) error {
		from.MustExist = true
		return nil
	}
}

// Data is what `data` and `row` mean in templates and expressions.
func Data(value any) CallOption {
	return func(from *pb.CallContext) (err error) {
		from.DataJson, err = encode(value)
		return err
	}
}

// JqInputs is what jq programs see besides the execution's state.
type JqInputs struct {
	// Input is `.`.
	Input any
	// Env is `$env`.
	Env map[string]string
	// Bindings are further `$names`, such as a loop's item.
	Bindings map[string]any
}

// WithJq gives jq programs their inputs.
func WithJq(inputs JqInputs) CallOption {
	return func(from *pb.CallContext) (err error) {
		from.Jq = &pb.JqInputs{Env: inputs.Env, BindingsJson: map[string]string{}}
		for name, value := range inputs.Bindings {
			if from.Jq.BindingsJson[name], err = encode(value); err != nil {
				return err
			}
		}
		from.Jq.TaskInputJson, err = encodeOptional(inputs.Input)
		return err
	}
}

// MutationOption is a [CallOption] or a [TargetOption].
type MutationOption interface {
	applyToMutation(*pb.CallContext, *pb.Target) error
}

func (o CallOption) applyToMutation(from *pb.CallContext, _ *pb.Target) error { return o(from) }

// TargetOption says what a mutation changes, and on what condition. It is one of Path, Local,
// IfRevision and NameIsTemplate.
type TargetOption interface {
	MutationOption
	applyToTarget(*pb.Target) error
}

type targetOption func(*pb.Target)

func (o targetOption) applyToTarget(target *pb.Target) error {
	o(target)
	return nil
}

func (o targetOption) applyToMutation(_ *pb.CallContext, target *pb.Target) error {
	return o.applyToTarget(target)
}

// Local writes in the handle's own scope. Otherwise a write goes to the nearest scope that holds
// the name, or else to the run.
func Local() TargetOption {
	return targetOption(func(target *pb.Target) { target.Local = true })
}

// IfRevision writes only if the variable last changed at this revision, or with 0 only if it is
// absent. Otherwise the call fails with [ErrRevisionMismatch].
func IfRevision(revision uint64) TargetOption {
	return targetOption(func(target *pb.Target) { target.IfRevision = &revision })
}

// NameIsTemplate has the sidecar render the name, such as "counter_{{ data.region }}".
func NameIsTemplate() TargetOption {
	return targetOption(func(target *pb.Target) {
		if plain, ok := target.GetNaming().(*pb.Target_Name); ok {
			target.Naming = &pb.Target_NameTemplate{NameTemplate: plain.Name}
		}
	})
}
