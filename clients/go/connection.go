// The gRPC channels to a sidecar, their token, and the backoff between attempts.

package runvars

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	shortestBackoff = 10 * time.Millisecond
	longestBackoff  = time.Second
	// Fixed windows spare both ends the ping that gRPC otherwise sends with each reply to size them.
	pipelineFlowBytes = 8 << 20
	// A watch that nobody reads fills its window, so that is small. gRPC widens it for a reply that is being read.
	watchFlowBytes = 64 << 10
)

// connection has the gRPC channels to a sidecar. Each connects on first use.
type connection struct {
	// Watches, waits and copies have a channel of their own, so that they can't use up the streams that one connection may have.
	calls, watches *grpc.ClientConn
	config         Config
	// hadToken tells whether the token file has ever given a token.
	hadToken atomic.Bool
}

func newConnection(config Config) (*connection, error) {
	calls, err := newChannel(config, pipelineFlowBytes)
	if err != nil {
		return nil, err
	}
	watches, err := newChannel(config, watchFlowBytes)
	if err != nil {
		return nil, errors.Join(err, calls.Close())
	}
	return &connection{calls: calls, watches: watches, config: config}, nil
}

func (c *connection) close() error {
	return errors.Join(c.calls.Close(), c.watches.Close())
}

// unanswered is the outage before any stream has ended.
func (c *connection) unanswered() *Error {
	return unreachable(c.config.Address, "it has not answered")
}

func newChannel(config Config, streamFlowBytes int32) (*grpc.ClientConn, error) {
	credentials, err := config.credentials()
	if err != nil {
		return nil, err
	}
	network, address, authority := "tcp", config.Address, config.Address
	if path, ok := strings.CutPrefix(config.Address, "unix:"); ok {
		network, address, authority = "unix", path, "localhost"
	}
	// With its own dialer, gRPC neither reads the address as a URL nor looks at proxy variables.
	return grpc.NewClient("passthrough:///sidecar",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}),
		grpc.WithAuthority(authority),
		grpc.WithTransportCredentials(credentials),
		grpc.WithStaticStreamWindowSize(streamFlowBytes),
		grpc.WithStaticConnWindowSize(pipelineFlowBytes),
		// Finds a peer that has vanished, with pings too rare for a server to object to.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           grpcbackoff.Config{BaseDelay: shortestBackoff, Multiplier: 1.6, Jitter: 0.2, MaxDelay: longestBackoff},
			MinConnectTimeout: 20 * time.Second,
		}),
	)
}

// authorized adds the token, as its file has it now, to the context of a new stream.
func (c *connection) authorized(ctx context.Context) (context.Context, error) {
	if c.config.TokenFile == "" {
		return ctx, nil
	}
	token, unusable := c.readToken()
	if unusable == nil {
		c.hadToken.Store(true)
		return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), nil
	}
	if c.hadToken.Load() { // A file may be gone for a moment while it is rotated.
		return nil, status.Error(codes.Unavailable, unusable.Message)
	}
	return nil, unusable
}

var comments = regexp.MustCompile(`(^|\s)#.*`)

func (c *connection) readToken() (string, *Error) {
	content, err := os.ReadFile(c.config.TokenFile)
	if err != nil {
		return "", failure(ErrBadToken, err, "can't read the token: %v", err)
	}
	text := comments.ReplaceAllString(strings.TrimPrefix(string(content), "\ufeff"), "")
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	token := strings.TrimSpace(line)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", failure(ErrBadToken, nil, "%s must start with a token in printable ASCII", c.config.TokenFile)
	}
	return token, nil
}

// backoff gives growing, jittered delays. Its zero value starts at the shortest.
type backoff struct {
	ceiling time.Duration
}

func (b *backoff) next() time.Duration {
	b.ceiling = min(2*max(b.ceiling, shortestBackoff), longestBackoff)
	return b.ceiling/2 + rand.N(b.ceiling/2)
}

// sleep waits for the next delay, or until the context ends.
func (b *backoff) sleep(ctx context.Context) {
	select {
	case <-time.After(b.next()):
	case <-ctx.Done():
	}
}
