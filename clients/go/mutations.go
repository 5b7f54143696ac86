// Writes to variables, one at a time or several as one revision.

package runvars

import (
	"context"

	pb "runvars.example/client/gen/runvars/v1"
)

// Result is what one mutation did.
type Result struct {
	// Name is the variable's own name, after any template.
	Name string
	// Path is the steps into the variable, as they were asked for.
	Path []string
	// Scope is where the write landed.
	Scope []string
	// Revision is the revision that the call made.
	Revision uint64
	// Value is an increment's new total, the array of elements that a take removed, or else the
	// operand that was evaluated. It is empty for a literal.
	Value RawJSON
	// Length is the array's length after an append, extend, take or trim.
	Length uint64
	// Existed tells whether the variable, or the part at the path, was there before.
	Existed bool
	// Replayed tells whether this is the result of an earlier call with the same idempotency key.
	Replayed bool
}

func resultOf(r *pb.Result) Result {
	return Result{
		r.GetName(), r.GetPath(), r.GetScope(), r.GetRevision(), RawJSON(r.GetValueJson()), r.GetLength(), r.GetExisted(), r.GetReplayed(),
	}
}

// Set replaces or creates a variable. The value is stored as encoding/json writes it, unless it is
// a [RawJSON], [Template], [Text], [Expression] or [Jq]. The same goes for every other operand.
//
// In every write, a name such as "user.address.city" or a [Path] changes only that part of a variable.
func (e *Execution) Set(ctx context.Context, name string, value any, options ...MutationOption) (Result, error) {
	from, target, operand, err := e.prepare(name, value, options)
	if err != nil {
		return Result{}, err
	}
	return e.set(ctx, from, target, operand)
}

func (e *Execution) set(ctx context.Context, from *pb.CallContext, target *pb.Target, operand *pb.Operand) (Result, error) {
	request := &pb.Call_Set{Set: &pb.SetRequest{Context: from, Variable: target, Value: operand}}
	response, err := invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetSet)
	return resultOf(response.GetResult()), err
}

// Increment adds a number exactly, starting from 0 if the variable is absent. The result has the total.
func (e *Execution) Increment(ctx context.Context, name string, by any, options ...MutationOption) (Result, error) {
	from, target, operand, err := e.prepare(name, by, options)
	if err != nil {
		return Result{}, err
	}
	request := &pb.Call_Increment{Increment: &pb.IncrementRequest{Context: from, Variable: target, By: operand}}
	response, err := invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetIncrement)
	return resultOf(response.GetResult()), err
}

// Append adds one element to an array, which it creates if absent. The result has the length.
func (e *Execution) Append(ctx context.Context, name string, element any, options ...MutationOption) (Result, error) {
	from, target, operand, err := e.prepare(name, element, options)
	if err != nil {
		return Result{}, err
	}
	request := &pb.Call_Append{Append: &pb.AppendRequest{Context: from, Variable: target, Value: operand}}
	response, err := invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetAppend)
	return resultOf(response.GetResult()), err
}

// Merge writes the keys of a map or struct into an object, which it creates if absent.
func (e *Execution) Merge(ctx context.Context, name string, object any, options ...MutationOption) (Result, error) {
	from, target, operand, err := e.prepare(name, object, options)
	if err != nil {
		return Result{}, err
	}
	request := &pb.Call_Merge{Merge: &pb.MergeRequest{Context: from, Variable: target, Value: operand}}
	response, err := invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetMerge)
	return resultOf(response.GetResult()), err
}

// Delete removes a variable, or a key or an element in it. It succeeds if there is none.
func (e *Execution) Delete(ctx context.Context, name string, options ...MutationOption) (Result, error) {
	from, target, _, err := e.prepare(name, nil, options)
	if err != nil {
		return Result{}, err
	}
	request := &pb.Call_Delete{Delete: &pb.DeleteRequest{Context: from, Variable: target}}
	response, err := invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetDelete)
	return resultOf(response.GetResult()), err
}

func (e *Execution) prepare(name string, value any, options []MutationOption) (*pb.CallContext, *pb.Target, *pb.Operand, error) {
	from, target := e.context(), &pb.Target{Naming: &pb.Target_Name{Name: name}}
	for _, option := range options {
		if err := option.applyToMutation(from, target); err != nil {
			return nil, nil, nil, err
		}
	}
	operand, err := operandOf(value)
	return from, target, operand, err
}

// Mutation is one step of [Execution.Apply].
type Mutation struct {
	operation pb.Operation
	name      string
	value     any
	options   []TargetOption
}

// Set is the step that does what [Execution.Set] does.
func Set(name string, value any, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_SET, name, value, options}
}

// Increment is the step that does what [Execution.Increment] does.
func Increment(name string, by any, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_INCREMENT, name, by, options}
}

// Append is the step that does what [Execution.Append] does.
func Append(name string, element any, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_APPEND, name, element, options}
}

// Merge is the step that does what [Execution.Merge] does.
func Merge(name string, object any, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_MERGE, name, object, options}
}

// Delete is the step that does what [Execution.Delete] does.
func Delete(name string, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_DELETE, name, nil, options}
}

// Apply runs mutations in order as one revision, all or nothing, and returns a result for each.
// Operands are evaluated on the state before the call.
func (e *Execution) Apply(ctx context.Context, mutations []Mutation, options ...CallOption) ([]Result, error) {
	from, err := e.contextWith(options)
	if err != nil {
		return nil, err
	}
	steps := make([]*pb.Mutation, len(mutations))
	for i, mutation := range mutations {
		step := &pb.Mutation{Operation: mutation.operation, Variable: &pb.Target{Naming: &pb.Target_Name{Name: mutation.name}}}
		for _, option := range mutation.options {
			if err := option.applyToTarget(step.Variable); err != nil {
				return nil, err
			}
		}
		if mutation.operation != pb.Operation_OPERATION_DELETE {
			if step.Value, err = operandOf(mutation.value); err != nil {
				return nil, err
			}
		}
		steps[i] = step
	}
	return e.apply(ctx, from, steps)
}

func (e *Execution) apply(ctx context.Context, from *pb.CallContext, steps []*pb.Mutation) ([]Result, error) {
	request := &pb.Call_Apply{Apply: &pb.ApplyRequest{Context: from, Mutations: steps}}
	response, err := invoke(ctx, e, writes, from, &pb.Call{Request: request}, (*pb.Reply).GetApply)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(response.GetResults()))
	for i, result := range response.GetResults() {
		results[i] = resultOf(result)
	}
	return results, nil
}
