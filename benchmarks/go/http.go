package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "runvars.example/client/gen/runvars/v1"
)

// web is a sidecar's HTTP port, through the standard library's client with a connection for each caller.
type web struct {
	client *http.Client
	origin string
	isDapr bool
}

func connectHTTP(via, address string) opener {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}
	port := &web{client, "http://" + address, via == "dapr-http"}
	return func(execution string) variables {
		switch via {
		case "dapr-http":
			return daprVariables{web: port, prefix: execution + "-"}
		case "connect-http":
			return stubVariables{pb.NewVariableServiceClient(connectChannel{web: port}), &pb.CallContext{Execution: execution}}
		}
		return httpVariables{port, "/v1/executions/" + execution + "/variables/"}
	}
}

// call gives the response's body and ETag. A conflict is an error with gRPC's code for one.
func (w *web) call(ctx context.Context, method, path, body string) (_, etag string, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, w.origin+path, strings.NewReader(body))
	if err != nil {
		return "", "", err
	}
	trace, _ := metadata.FromOutgoingContext(ctx)
	request.Header["Traceparent"] = trace["traceparent"]
	if !w.isDapr {
		request.Header.Set("Runvars-Caller", "benchmark")
	}
	response, err := w.client.Do(request)
	if err != nil {
		return "", "", err
	}
	var text strings.Builder
	text.Grow(int(max(response.ContentLength, 0)))
	_, err = io.Copy(&text, response.Body)
	if err = errors.Join(err, response.Body.Close()); response.StatusCode == http.StatusConflict {
		err = status.Error(codes.Aborted, text.String())
	} else if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, text.String())
	}
	return text.String(), response.Header.Get("Etag"), err
}

// httpVariables goes through the routes whose body is the value itself.
type httpVariables struct {
	*web
	prefix string
}

func (v httpVariables) write(ctx context.Context, method, path, body string) error {
	reply, _, err := v.call(ctx, method, v.prefix+path, body)
	return oneSpan(reply, err)
}

func (v httpVariables) set(ctx context.Context, name, value string) error {
	return v.write(ctx, http.MethodPut, name, value)
}

func (v httpVariables) get(ctx context.Context, name string) (string, error) {
	value, _, err := v.call(ctx, http.MethodGet, v.prefix+name, "")
	return value, oneSpan(value, err)
}

func (v httpVariables) increment(ctx context.Context, name string) error {
	return v.write(ctx, http.MethodPost, name+"/increment", "")
}

func (v httpVariables) append(ctx context.Context, name, element string) error {
	return v.write(ctx, http.MethodPost, name+"/append", element)
}

func (v httpVariables) merge(ctx context.Context, name, object string) error {
	return v.write(ctx, http.MethodPost, name+"/merge", object)
}

// connectChannel carries a stub's unary calls as the Connect protocol's JSON.
type connectChannel struct {
	grpc.ClientConnInterface
	web *web
}

func (c connectChannel) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	body, err := protojson.Marshal(request.(proto.Message))
	if err != nil {
		return err
	}
	text, _, err := c.web.call(ctx, http.MethodPost, method, string(body))
	if err != nil {
		return err
	}
	return protojson.Unmarshal([]byte(text), reply.(proto.Message))
}

func (w *web) saveState(ctx context.Context, key, value, etag string) error {
	if etag != "" {
		etag = `,"etag":"` + etag + `"`
	}
	reply, _, err := w.call(ctx, http.MethodPost, "/v1.0/state/"+daprStore, `[{"key":"`+key+`","value":`+value+etag+"}]")
	return oneSpan(reply, err)
}

func (w *web) getState(ctx context.Context, key string) (value, etag string, err error) {
	value, etag, err = w.call(ctx, http.MethodGet, "/v1.0/state/"+daprStore+"/"+key, "")
	return value, etag, oneSpan(value, err)
}

// respells says whether values come back as other text. Dapr's HTTP API decodes each and encodes it again.
func (c *caller) respells() bool {
	v, isDapr := c.variables.(daprVariables)
	return isDapr && v.web != nil
}

func (c *caller) isRespelled(got, want string) bool {
	var a, b any
	return c.respells() && errors.Join(json.Unmarshal([]byte(got), &a), json.Unmarshal([]byte(want), &b)) == nil && reflect.DeepEqual(a, b)
}

// learnSpelling makes stored the text that comes back, so that timed reads need not decode it.
func (c *caller) learnSpelling(name string, stored *string) error {
	if !c.respells() {
		return nil
	}
	got, err := c.get(c.ctx, name)
	if c.isRespelled(got, *stored) {
		*stored = got
	}
	return err
}
