// Paths into a variable's value.

package runvars

import (
	"fmt"
	"reflect"

	pb "runvars.example/client/gen/runvars/v1"
)

// PathOption is both a [TargetOption] and a [ReadOption].
type PathOption struct {
	steps []string
	err   error
}

// Path goes further into a variable than the dots in its name do. Its steps are taken exactly, so a
// key may hold dots. A step is a string or an integer, and a negative one counts from an array's
// end. A []string, such as a result's Path, stands for its elements.
func Path(steps ...any) PathOption {
	var path PathOption
	for _, step := range steps {
		if several, ok := step.([]string); ok {
			path.steps = append(path.steps, several...)
			continue
		}
		switch value := reflect.ValueOf(step); {
		case value.Kind() == reflect.String:
			path.steps = append(path.steps, value.String())
		case value.CanInt(), value.CanUint():
			path.steps = append(path.steps, fmt.Sprintf("%d", step))
		default:
			path.err = failure(ErrInvalidRequest, nil, "a path's step must be a string or an integer, not %T", step)
		}
	}
	return path
}

func (o PathOption) applyToTarget(target *pb.Target) error {
	target.Path = append(target.Path, o.steps...)
	return o.err
}

func (o PathOption) applyToMutation(_ *pb.CallContext, target *pb.Target) error {
	return o.applyToTarget(target)
}

func (o PathOption) applyToRead(request *pb.ReadRequest) error {
	request.Path = append(request.Path, o.steps...)
	return o.err
}
