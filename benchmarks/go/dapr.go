package main

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	daprService = "dapr.proto.runtime.v1.Dapr"
	daprStore   = "state"
)

// errTimeUp is an update that was still losing races when the run ended. It changed nothing.
var errTimeUp = errors.New("the run ended before the update won")

// daprVariables goes through Dapr's state API, with a key for each variable.
type daprVariables struct {
	channel *grpc.ClientConn
	// web takes the place of channel for single values over HTTP.
	web    *web
	prefix string
	// backOff makes an update that loses a race wait before it tries again.
	backOff bool
	// transact makes setMany a transaction instead of a bulk save.
	transact bool
	// persists makes an update go on trying after the timing has ended.
	persists bool
}

func (v daprVariables) call(ctx context.Context, method string, request message) (reply message, _ error) {
	err := v.channel.Invoke(ctx, "/"+daprService+"/"+method, request, &reply, grpc.ForceCodec(rawCodec{}))
	return reply, oneSpan(reply, err)
}

// request starts a request. In each, the first field names the store.
func request() message {
	return make(message, 0, 256).with(1, daprStore)
}

// item is a StateItem.
func (v daprVariables) item(name, value, etag string) string {
	item := make(message, 0, 64+len(value)).with(1, v.prefix+name).with(2, value)
	if etag != "" {
		item = item.with(3, string(message{}.with(1, etag)))
	}
	return string(item)
}

func (v daprVariables) save(ctx context.Context, name, value, etag string) error {
	if v.web != nil {
		return v.web.saveState(ctx, v.prefix+name, value, etag)
	}
	_, err := v.call(ctx, "SaveState", request().with(2, v.item(name, value, etag)))
	return err
}

func (v daprVariables) fetch(ctx context.Context, name string) (value, etag string, _ error) {
	if v.web != nil {
		return v.web.getState(ctx, v.prefix+name)
	}
	reply, err := v.call(ctx, "GetState", request().with(2, v.prefix+name))
	return string(reply.first(1)), string(reply.first(2)), err
}

// update reads, changes and writes under the ETag, until it wins.
func (v daprVariables) update(ctx context.Context, name string, change func(string) (string, error)) error {
	for wait := time.Millisecond; v.persists || time.Now().Before(runEnds); wait = min(2*wait, 256*time.Millisecond) {
		value, etag, err := v.fetch(ctx, name)
		if err != nil {
			return err
		}
		if value, err = change(value); err != nil {
			return err
		}
		if err := v.save(ctx, name, value, etag); status.Code(err) != codes.Aborted {
			return err
		}
		if v.backOff && v.persists {
			time.Sleep(rand.N(wait))
		} else if v.backOff {
			time.Sleep(min(rand.N(wait), time.Until(runEnds)))
		}
	}
	return errTimeUp
}

func (v daprVariables) set(ctx context.Context, name, value string) error {
	return v.save(ctx, name, value, "")
}

func (v daprVariables) get(ctx context.Context, name string) (string, error) {
	value, _, err := v.fetch(ctx, name)
	return value, err
}

func (v daprVariables) increment(ctx context.Context, name string) error {
	return v.update(ctx, name, func(value string) (string, error) {
		total, err := strconv.Atoi(value)
		return strconv.Itoa(total + 1), err
	})
}

func (v daprVariables) append(ctx context.Context, name, element string) error {
	return v.update(ctx, name, func(array string) (string, error) {
		if array == "[]" {
			return "[" + element + "]", nil
		}
		return strings.TrimSuffix(array, "]") + "," + element + "]", nil
	})
}

func (v daprVariables) merge(ctx context.Context, name, object string) error {
	return v.update(ctx, name, func(before string) (string, error) {
		var keys map[string]json.RawMessage
		if err := errors.Join(json.Unmarshal([]byte(before), &keys), json.Unmarshal([]byte(object), &keys)); err != nil {
			return "", err
		}
		after, err := json.Marshal(keys)
		return string(after), err
	})
}

func (v daprVariables) setMany(ctx context.Context, names []string, value string) error {
	method, items := "SaveState", request()
	for _, name := range names {
		item := v.item(name, value, "")
		if v.transact {
			method, item = "ExecuteStateTransaction", string(message{}.with(1, "upsert").with(2, item))
		}
		items = items.with(2, item)
	}
	_, err := v.call(ctx, method, items)
	return err
}

func (v daprVariables) getMany(ctx context.Context, names []string) ([]string, error) {
	values, _, err := v.fetchMany(ctx, names)
	return values, err
}

func (v daprVariables) fetchMany(ctx context.Context, names []string) (values, etags []string, _ error) {
	keys := request()
	for _, name := range names {
		keys = keys.with(2, v.prefix+name)
	}
	reply, err := v.call(ctx, "GetBulkState", keys)
	for item := range reply.all(1) {
		values, etags = append(values, string(item.first(2))), append(etags, string(item.first(3)))
	}
	return values, etags, err
}
