// Extend, take and trim: the array writes that are sent as an Apply.

package runvars

import (
	"context"
	"reflect"

	pb "runvars.example/client/gen/runvars/v1"
)

// Extend adds a slice's elements to an array, which it creates if absent. The result has the length.
func (e *Execution) Extend(ctx context.Context, name string, elements any, options ...MutationOption) (Result, error) {
	return e.applyOne(ctx, Extend(name, elements), options)
}

// Take removes up to count elements from an array's front, or from its back if count is negative.
// The result's Value is an array of them, for [As] to decode, and its Length is how many are left.
func (e *Execution) Take(ctx context.Context, name string, count any, options ...MutationOption) (Result, error) {
	return e.applyOne(ctx, Take(name, count), options)
}

// Trim keeps an array's last elements, and at most keep of them. The result has the length.
func (e *Execution) Trim(ctx context.Context, name string, keep any, options ...MutationOption) (Result, error) {
	return e.applyOne(ctx, Trim(name, keep), options)
}

// Extend is the step that does what [Execution.Extend] does.
func Extend(name string, elements any, options ...TargetOption) Mutation {
	if slice := reflect.ValueOf(elements); slice.Kind() == reflect.Slice && slice.IsNil() {
		elements = RawJSON("[]") // encoding/json would write null.
	}
	return Mutation{pb.Operation_OPERATION_EXTEND, name, elements, options}
}

// Take is the step that does what [Execution.Take] does.
func Take(name string, count any, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_TAKE, name, count, options}
}

// Trim is the step that does what [Execution.Trim] does.
func Trim(name string, keep any, options ...TargetOption) Mutation {
	return Mutation{pb.Operation_OPERATION_TRIM, name, keep, options}
}

// applyOne sends a mutation that has no call of its own in the API.
func (e *Execution) applyOne(ctx context.Context, mutation Mutation, options []MutationOption) (Result, error) {
	from, target, operand, err := e.prepare(mutation.name, mutation.value, options)
	if err != nil {
		return Result{}, err
	}
	results, err := e.apply(ctx, from, []*pb.Mutation{{Operation: mutation.operation, Variable: target, Value: operand}})
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}
