package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"sync/atomic"
)

// sink counts spans without decoding them, so that it takes little from the core it shares.
func sink(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	var spans atomic.Int64
	export := func(_ context.Context, request message) (message, error) {
		for resource := range request.all(1) {
			for scope := range resource.all(2) {
				for range scope.all(2) {
					spans.Add(1)
				}
			}
		}
		return nil, nil
	}
	go func() {
		log.Fatal(serve(listener, "opentelemetry.proto.collector.trace.v1.TraceService", map[string]handler{"Export": export}))
	}()
	questions := bufio.NewScanner(os.Stdin)
	for questions.Scan() {
		fmt.Println(spans.Load())
	}
	return questions.Err()
}
