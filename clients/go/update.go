// Changing a value with the caller's function, and starting again after a conflict.

package runvars

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "runvars.example/client/gen/runvars/v1"
)

// Update reads a value, calls change on it, and stores and returns what that gives. If there is no
// value, change gets T's zero value and false. If change fails, nothing is written.
//
// When someone else writes the variable in between, Update starts again, so change may run several
// times. It gives up with [ErrRevisionMismatch] at the context's deadline, or else after the client's
// timeout. One client's updates of a variable take turns, so change must not update the same one.
//
// What change leaves alone is stored as it was: a number keeps its digits, and an object keeps the
// keys that T has no field for. Such keys can't be followed into an array's changed elements, so that
// fails with [ErrTypeMismatch]. A number in an interface is a json.Number.
//
// It takes the options of [Execution.Set], except IdempotencyKey, IfRevision and NameIsTemplate.
func Update[T any](
	ctx context.Context, e *Execution, name string, change func(value T, found bool) (T, error), options ...MutationOption,
) (T, error) {
	var changed T
	err := e.update(ctx, name, options, func(stored RawJSON) (edited RawJSON, err error) {
		changed, edited, err = edit(stored, change)
		return edited, err
	})
	if err != nil {
		return *new(T), err
	}
	return changed, nil
}

// edit runs change on a stored value, which is empty if absent, and gives its result with the text to store.
func edit[T any](stored RawJSON, change func(T, bool) (T, error)) (value T, edited RawJSON, err error) {
	var before string
	if stored != "" {
		if err = stored.DecodeExact(&value); err != nil {
			return value, "", err
		}
		if before, err = encode(value); err != nil {
			return value, "", err
		}
	}
	if value, err = change(value, stored != ""); err != nil {
		return value, "", err
	}
	after, err := encode(value)
	if err != nil {
		return value, "", err
	}
	edited, err = keepUntouched(stored, RawJSON(before), RawJSON(after))
	return value, edited, err
}

func (e *Execution) update(ctx context.Context, name string, options []MutationOption, edit func(RawJSON) (RawJSON, error)) error {
	from, target, _, err := e.prepare(name, nil, options)
	if err != nil {
		return err
	}
	if err := checkUpdate(from, target); err != nil {
		return err
	}
	deadline, bounded := ctx.Deadline()
	if !bounded {
		deadline = time.Now().Add(e.client.connection.config.Timeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// A write that is sent at the last moment might get no answer, and would then be in doubt.
	trying, cancel := context.WithDeadline(ctx, deadline.Add(-resendMargin(deadline)))
	defer cancel()

	release := e.client.turns.take(trying, e.variableOf(target))
	if release == nil {
		return givenUp(trying, failure(ErrDeadlineExceeded, nil,
			"the time ran out behind this client's other updates of %q; an update's function must not update the same variable", name))
	}
	defer release()

	var conflict *Error
	for delay := new(backoff); ; delay.sleep(trying) {
		reading := ctx
		if conflict != nil {
			reading = trying
		}
		stored, revision, err := e.readTarget(reading, from, target)
		if err == nil {
			stored, err = edit(stored)
			if err != nil {
				return err
			}
		}
		if conflict != nil && trying.Err() != nil {
			return givenUp(trying, conflict)
		} else if err != nil {
			return err
		}
		target.IfRevision = &revision
		_, err = e.set(ctx, from, target, &pb.Operand{Source: &pb.Operand_Json{Json: string(stored)}})
		if !errors.Is(err, ErrRevisionMismatch) {
			return err
		}
		conflict, _ = errors.AsType[*Error](err)
	}
}

func checkUpdate(from *pb.CallContext, target *pb.Target) error {
	switch {
	case from.GetIdempotencyKey() != "":
		return failure(ErrInvalidRequest, nil,
			"Update takes no idempotency key, since a repeat would compute another value; use Increment, Merge or an Expression with the key")
	case target.IfRevision != nil:
		return failure(ErrInvalidRequest, nil, "Update sets IfRevision itself; use Set to give your own")
	case target.GetNameTemplate() != "":
		return failure(ErrInvalidRequest, nil, "Update needs a plain name; use Render to fill in the template first")
	}
	return nil
}

// givenUp is the error of an update whose context has ended, with why as the error of a deadline.
func givenUp(ctx context.Context, why *Error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	why.cause = ctx.Err()
	return why
}

// variableOf has no scope unless the target is local, since only the sidecar knows which one holds the name.
func (e *Execution) variableOf(target *pb.Target) variableKey {
	key := variableKey{execution: e.id}
	key.name, _, _ = strings.Cut(target.GetName(), ".")
	if target.GetLocal() && len(e.scope) > 0 {
		key.scope = fmt.Sprintf("%q", e.scope)
	}
	return key
}

// readTarget gives what a write to the target would replace, or "", and the revision of its variable.
func (e *Execution) readTarget(ctx context.Context, from *pb.CallContext, target *pb.Target) (RawJSON, uint64, error) {
	request := &pb.ReadRequest{Context: from, Names: []string{target.GetName()}, Path: target.GetPath(), LocalOnly: target.GetLocal()}
	snapshot, err := e.read(ctx, request)
	if len(snapshot.Variables) == 0 {
		return "", snapshot.MissingRevisions[target.GetName()], err
	}
	if snapshot.Variables[0].Masked {
		return "", 0, failure(ErrPermissionDenied, nil, "%q is secret, and a read-only token can't read or update it", target.GetName())
	}
	return snapshot.Variables[0].Value, snapshot.Variables[0].Revision, nil
}
