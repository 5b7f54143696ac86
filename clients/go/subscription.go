// The stream of a watch, a feed or a wait, which resumes after a break.

package runvars

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	pb "runvars.example/client/gen/runvars/v1"
)

var errUnsubscribed = errors.New("runvars: the watch is closed")

type replyStream[Reply any] interface {
	Recv() (Reply, error)
}

// subscription is the stream of a watch, a feed or a wait. When that breaks it opens another, which
// resumes after the last reply.
type subscription[Reply any] struct {
	client *Client
	// open starts a stream after the last reply that advance was given.
	open    func(context.Context, pb.VariableServiceClient) (replyStream[Reply], error)
	advance func(Reply)
	// endless makes a stream that ends without an error count as broken.
	endless bool

	ctx    context.Context
	end    context.CancelCauseFunc
	stream replyStream[Reply]
	// outage is why the last stream ended.
	outage   *Error
	answered bool
}

// position is where an execution's next watch or wait stream starts, and the tokens that it carries.
type position struct {
	afterRevision               *uint64
	stateToken, rememberedToken string
}

type executionReply interface {
	GetRevision() uint64
	GetStateToken() string
}

// subscribeTo makes a subscription to one execution, each of whose streams opens at the last reply's position.
func subscribeTo[Reply executionReply](
	e *Execution, afterRevision *uint64, open func(context.Context, pb.VariableServiceClient, position) (replyStream[Reply], error),
) *subscription[Reply] {
	at := position{afterRevision: afterRevision, stateToken: e.StateToken()}
	return &subscription[Reply]{
		client: e.client,
		open: func(ctx context.Context, service pb.VariableServiceClient) (replyStream[Reply], error) {
			at.rememberedToken = unlessEqual(e.client.tokens.get(e.id), at.stateToken)
			return open(ctx, service, at)
		},
		advance: func(reply Reply) {
			at.afterRevision, at.stateToken = new(reply.GetRevision()), cmp.Or(reply.GetStateToken(), at.stateToken)
		},
	}
}

// start gives the first reply, which may take the client's timeout. The subscription then lasts
// until the context ends, an error is returned, or it or the client is closed.
func (s *subscription[Reply]) start(ctx context.Context, request proto.Message) (Reply, error) {
	if err := checkEncoding(request); err != nil {
		return *new(Reply), err
	}
	s.outage = s.client.connection.unanswered()
	s.ctx, s.end = s.client.untilClosed(ctx)

	opening := time.AfterFunc(s.client.connection.config.Timeout, func() { s.end(context.DeadlineExceeded) })
	defer opening.Stop()
	return s.receive()
}

func (s *subscription[Reply]) close() {
	s.end(errUnsubscribed)
}

func (s *subscription[Reply]) isClosed() bool {
	return errors.Is(context.Cause(s.ctx), errUnsubscribed)
}

// receive takes the next reply, on a new stream if need be. io.EOF means that the sidecar has sent its last.
func (s *subscription[Reply]) receive() (Reply, error) {
	var delay backoff
	for s.ctx.Err() == nil {
		reply, err := s.next()
		if err == nil {
			s.answered = true
			s.advance(reply)
			return reply, nil
		}
		if errors.Is(err, io.EOF) && !s.endless {
			s.close()
			return reply, err
		}
		if s.ctx.Err() != nil {
			break
		}
		why, passing := streamFailure(err, s.client.connection.config.Address)
		if !passing {
			s.close()
			return reply, why
		}
		s.stream, s.outage = nil, why
		delay.sleep(s.ctx)
	}
	return *new(Reply), s.whyEnded()
}

func (s *subscription[Reply]) whyEnded() error {
	cause := context.Cause(s.ctx)
	switch {
	case !errors.Is(cause, context.DeadlineExceeded) && !errors.Is(s.ctx.Err(), context.DeadlineExceeded):
		return cause
	case s.answered:
		return failure(ErrDeadlineExceeded, cause, "the time ran out")
	default:
		s.outage.cause = cause
		return s.outage
	}
}

func (s *subscription[Reply]) next() (Reply, error) {
	if s.stream == nil {
		ctx, err := s.client.connection.authorized(s.ctx)
		if err != nil {
			return *new(Reply), err
		}
		stream, err := s.open(ctx, pb.NewVariableServiceClient(s.client.connection.watches))
		if errors.Is(err, io.EOF) { // On sending, this means that the stream broke, not that it is complete.
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return *new(Reply), err
		}
		s.stream = stream
	}
	return s.stream.Recv()
}
