// Reading variables, and joining the pages into one snapshot.

package runvars

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"

	pb "runvars.example/client/gen/runvars/v1"
)

// readAttempts is how often a paged read starts before it gives up on a history that moves too fast.
const readAttempts = 5

// Variable is a variable, or the part of one that a path or slice names.
type Variable struct {
	// Name is the name or path that was asked for.
	Name  string
	Value RawJSON
	// Scope is the scope that holds it.
	Scope []string
	// Revision is that of its last change.
	Revision uint64
	// Masked tells that it is secret, and Value is only the string "[secret]". That is so with [Peek],
	// [AtRevision] or a read-only token.
	Masked bool
}

// Snapshot is what a scope saw at one revision.
type Snapshot struct {
	// Variables come in the order asked or, without names, sorted by name.
	Variables []Variable
	// Missing has the names and paths that are not there.
	Missing []string
	// MissingRevisions has the [IfRevision] for a write that counts on one of those being absent: the
	// revision of the variable in which the path led nowhere, or 0.
	MissingRevisions map[string]uint64
	Revision         uint64
	// State is the execution's state now.
	State pb.State
	// Truncated tells that [MaxVariables] left something out.
	Truncated bool
}

// ReadOption is a [CallOption], or one of Path, LocalOnly, IncludeDescendants, AfterChild, MaxVariables,
// Peek, AtRevision and Slice.
type ReadOption interface {
	applyToRead(*pb.ReadRequest) error
}

func (o CallOption) applyToRead(request *pb.ReadRequest) error { return o(request.Context) }

type readOption func(*pb.ReadRequest)

func (o readOption) applyToRead(request *pb.ReadRequest) error {
	o(request)
	return nil
}

// LocalOnly looks in the handle's own scope and not outward.
func LocalOnly() ReadOption {
	return readOption(func(request *pb.ReadRequest) { request.LocalOnly = true })
}

// IncludeDescendants also returns what each scope below the handle's holds.
func IncludeDescendants() ReadOption {
	return readOption(func(request *pb.ReadRequest) { request.IncludeDescendants = true })
}

// AfterChild, with [IncludeDescendants], returns only what is in or below the handle's child scopes whose
// last segment sorts after this one. With "" that is all of them.
func AfterChild(segment string) ReadOption {
	return readOption(func(request *pb.ReadRequest) { request.AfterChild = &segment })
}

// MaxVariables ends the read after this many variables and missing names, which [Snapshot.Truncated] then
// tells. With 0 there is no limit.
func MaxVariables(most uint32) ReadOption {
	return readOption(func(request *pb.ReadRequest) { request.MaxVariables = most })
}

// PeekOption is both a [ReadOption] and an [EvaluateOption].
type PeekOption struct{}

// Peek reads or evaluates as an observer: the lifetime is not renewed, and an ended execution is not an
// error. A read masks secrets, and an evaluation that would read one fails with [ErrPermissionDenied].
func Peek() PeekOption { return PeekOption{} }

func (PeekOption) applyToRead(request *pb.ReadRequest) error {
	request.Peek = true
	return nil
}

func (PeekOption) applyToEvaluation(request *pb.EvaluateRequest) error {
	request.Peek = true
	return nil
}

// AtRevision shows the variables as they were, or fails with [ErrHistoryTrimmed].
func AtRevision(revision uint64) ReadOption {
	return readOption(func(request *pb.ReadRequest) { request.AtRevision = &revision })
}

// Integer is any of Go's integer types.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Slice returns at most limit elements of one array, or with 0 all of them, from offset on. A
// negative offset counts from the end.
func Slice[Offset Integer](offset Offset, limit uint64) ReadOption {
	first := int64(offset)
	if offset > 0 && first < 0 { // An unsigned offset must not wrap round to the array's end.
		first = math.MaxInt64
	}
	return readOption(func(request *pb.ReadRequest) { request.Offset, request.Limit = first, limit })
}

// Get returns the nearest variable of that name, or the part that a path such as "user.email"
// names. A variable that holds null is found.
func (e *Execution) Get(ctx context.Context, name string, options ...ReadOption) (value RawJSON, found bool, err error) {
	variable, found, err := e.get(ctx, name, options)
	return variable.Value, found, err
}

func (e *Execution) get(ctx context.Context, name string, options []ReadOption) (_ Variable, found bool, err error) {
	snapshot, err := e.Read(ctx, []string{name}, options...)
	if err != nil || len(snapshot.Variables) == 0 {
		return Variable{}, false, err
	}
	return snapshot.Variables[0], true, nil
}

// GetAs is [Execution.Get] with the value decoded as by [As]. An absent one gives T's zero value.
// A masked secret fails with [ErrTypeMismatch], unless T is a string, an interface or raw JSON.
func GetAs[T any](ctx context.Context, e *Execution, name string, options ...ReadOption) (value T, found bool, err error) {
	variable, found, err := e.get(ctx, name, options)
	if !found {
		return value, false, err
	}
	if variable.Masked && !holdsMask(reflect.TypeFor[T]()) {
		return value, true, failure(ErrTypeMismatch, nil,
			"%q is secret, so Peek, AtRevision and read-only tokens get only a mask, which can't be read as %v", name, reflect.TypeFor[T]())
	}
	value, err = As[T](variable.Value)
	return value, true, err
}

// holdsMask tells whether a mask is still plain to see in that type. Others might decode it into what looks like a value.
func holdsMask(target reflect.Type) bool {
	if target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	isString := target.Kind() == reflect.String && target != reflect.TypeFor[json.Number]()
	return isString || target.Kind() == reflect.Interface || target == reflect.TypeFor[json.RawMessage]()
}

// GetOr is [GetAs] with a default for an absent value.
func GetOr[T any](ctx context.Context, e *Execution, name string, fallback T, options ...ReadOption) (T, error) {
	value, found, err := GetAs[T](ctx, e, name, options...)
	if !found && err == nil {
		return fallback, nil
	}
	return value, err
}

// Read returns one whole snapshot of the given names and paths, or with none of every visible variable.
func (e *Execution) Read(ctx context.Context, names []string, options ...ReadOption) (Snapshot, error) {
	request := &pb.ReadRequest{Context: e.context(), Names: names}
	for _, option := range options {
		if err := option.applyToRead(request); err != nil {
			return Snapshot{}, err
		}
	}
	return e.read(ctx, request)
}

func (e *Execution) read(ctx context.Context, request *pb.ReadRequest) (Snapshot, error) {
	for attempt := 1; ; attempt++ {
		snapshot, err := e.readPages(ctx, request)
		if !errors.Is(err, ErrHistoryTrimmed) || request.AtRevision != nil || attempt == readAttempts {
			return snapshot, err
		}
		request.PageToken = ""
	}
}

func (e *Execution) readPages(ctx context.Context, request *pb.ReadRequest) (Snapshot, error) {
	var snapshot Snapshot
	var pieces []string
	for {
		page, err := invoke(ctx, e, reads, request.GetContext(), &pb.Call{Request: &pb.Call_Read{Read: request}}, (*pb.Reply).GetRead)
		if err != nil {
			return Snapshot{}, err
		}
		for _, piece := range page.GetVariables() {
			if pieces = append(pieces, piece.GetValueJson()); piece.GetContinues() {
				continue
			}
			value := RawJSON(strings.Join(pieces, ""))
			snapshot.Variables = append(snapshot.Variables, Variable{piece.GetName(), value, piece.GetScope(), piece.GetRevision(), piece.GetMasked()})
			pieces = pieces[:0]
		}
		snapshot.Missing = append(snapshot.Missing, page.GetMissing()...)
		for i, revision := range page.GetMissingRevisions() {
			if snapshot.MissingRevisions == nil {
				snapshot.MissingRevisions = map[string]uint64{}
			}
			snapshot.MissingRevisions[page.GetMissing()[i]] = revision
		}
		snapshot.Revision, snapshot.State, snapshot.Truncated = page.GetRevision(), page.GetState(), page.GetTruncated()
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return snapshot, nil
		}
	}
}
